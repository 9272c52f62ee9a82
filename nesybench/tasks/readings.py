"""How a task's own files were understood, for the user to check."""

from pathlib import Path

from nesybench.tasks.files import Listing, list_folder
from nesybench.tasks.naming import check_order
from nesybench.tasks.recorded import read_recording
from nesybench.tasks.sources import find_source
from nesybench.tasks.task import Stream, Task


def readings(task: Task) -> list[str]:
    """A sentence for each class folder and CSV file. No image is opened."""
    if task.recorded:
        recording = read_recording(task.folder, task.recorded, task.streams)
        chosen = "a random fifth" if recording.test is None else "those that `split` marks"
        ignored = f"; columns not read: {', '.join(recording.ignored)}" * bool(recording.ignored)
        return [f"{task.recorded}: the test sequences are {chosen}{ignored}"]
    names = dict.fromkeys(stream.images for stream in task.streams)
    sources = {name: find_source(task, name) for name in names}
    listings = {name: list_folder(s) for name, s in sources.items() if isinstance(s, Path)}
    return [_of_folder(s, listings[s.images]) for s in task.streams if s.images in listings]


def _of_folder(stream: Stream, listing: Listing) -> str:
    check_order(stream, listing.names)
    pairs = zip(stream.atoms, listing.names, strict=False)
    meanings = ", ".join(f"{atom} = {name}" for atom, name in pairs)
    tested = f"those in {listing.tested}" if listing.tested else "a fifth of each class"
    line = f"{stream.name}: {meanings}; the test images are {tested}"
    unused = [*listing.names[stream.classes :], *listing.unread]
    return f"{line}; folders not used: {', '.join(unused)}" if unused else line
