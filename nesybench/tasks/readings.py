"""How a task's own files were understood, for the user to check."""

from pathlib import Path

from nesybench.tasks.files import list_folder
from nesybench.tasks.naming import check_order
from nesybench.tasks.recorded import read_recording
from nesybench.tasks.sources import find_source
from nesybench.tasks.task import Task


def readings(task: Task) -> list[str]:
    """A sentence for each class folder and CSV file. No image is opened."""
    if task.recorded:
        recording = read_recording(task.folder, task.recorded, task.streams)
        chosen = "a random fifth" if recording.test is None else "those that `split` marks"
        ignored = f"; columns not read: {', '.join(recording.ignored)}" * bool(recording.ignored)
        return [f"{task.recorded}: the test sequences are {chosen}{ignored}"]
    lines = []
    for stream in task.streams:
        if isinstance(folder := find_source(task, stream.images), Path):
            listing = list_folder(folder)
            check_order(stream, listing.names)
            pairs = zip(stream.atoms, listing.names, strict=False)
            meanings = ", ".join(f"{atom} = {name}" for atom, name in pairs)
            unused = ", ".join([*listing.names[stream.classes :], *listing.unread])
            tested = f"those in {listing.tested}" if listing.tested else "a fifth of each class"
            lines.append(
                f"{stream.name}: {meanings}; the test images are {tested}"
                + f"; folders not used: {unused}" * bool(unused)
            )
    return lines
