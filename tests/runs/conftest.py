from support.running import project, start, trained  # noqa: F401
