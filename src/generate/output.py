"""Writes what the generators make."""

from pathlib import Path


def write_if_changed(path: Path, lines: list[str]) -> None:
    """Most edits change none of the files, and then nothing else needs building."""
    text = "\n".join([*lines, ""])
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
