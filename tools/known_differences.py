"""Reads the list of differences between vgpu and NVIDIA's libraries that are not yet fixed."""

from tools.project import ROOT, HarnessError

PATH = ROOT / "tests" / "rehearsal" / "known_differences.txt"


def read() -> dict[str, str]:
    """Each entry's reason, by its name."""
    entries: dict[str, str] = {}
    for number, line in enumerate(PATH.read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        name, _, reason = line.partition(": ")
        if not reason.strip() or " " in name or name in entries:
            raise HarnessError(f'{PATH}:{number}: write "NAME: reason", with a new name.')
        entries[name] = reason
    return entries
