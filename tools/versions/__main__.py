"""Records the fixtures of the newest protocol and database format, in place of any it has."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.project import build_dir, progress, run_main
from tools.versions import FIXTURES, layout, state, stream


def record_protocol(scratch: Path) -> None:
    layouts = layout.from_schema(layout.SCHEMA.read_text())
    made = scratch / f"protocol-{layout.newest_protocol()}"
    made.mkdir()
    layout.save(layouts, made / "layout.json")
    player = str(build_dir() / "tests/play_scene")
    for scene in subprocess.check_output([player], text=True).split():
        shared = stream.has_shared_arena(scene)
        with stream.host(shared, scratch / f"{scene}.log") as server:
            lines = stream.record([player, scene], server, layouts, shared)
        (made / f"{scene}.stream").write_text("\n".join(lines) + "\n")
    keep(made)


def record_state(scratch: Path) -> None:
    made = scratch / f"state-{state.newest_format()}"
    state.record(made)
    keep(made)


def keep(made: Path) -> None:
    folder = FIXTURES / made.name
    shutil.rmtree(folder, ignore_errors=True)
    shutil.move(made, folder)
    progress(f"recorded {folder}")


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        record_protocol(Path(scratch))
        record_state(Path(scratch))
    return 0


if __name__ == "__main__":
    run_main("fixtures", main)
