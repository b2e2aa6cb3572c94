"""Pins the protocol and the libraries for a release, and records a state folder of a new format."""

import shutil
import tempfile
from pathlib import Path

from tools.project import progress, run_main
from tools.versions import FIXTURES, libraries, protocol, state


def main() -> int:
    protocol.RELEASED.write_text(protocol.pin())
    progress(f"pinned protocol {protocol.version()}")
    libraries.pin()
    folder = FIXTURES / f"state-{state.newest_format()}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            state.record(Path(scratch, "made"))
            shutil.move(Path(scratch, "made"), folder)
        progress(f"recorded {folder}")
    return 0


if __name__ == "__main__":
    run_main("fixtures", main)
