"""Records what a guest and its worker say in each scene of tests/fuzz/scenes.c, as fuzzers' seeds.

Usage: python -m tools.scenes FOLDER

A recording has a line "command|urgent|reply HEX" for each message, in the order in which they came.
In HEX, "+N" at the end repeats the last byte N more times.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools import vgpu
from tools.project import HarnessError, build_dir, run_main
from tools.versions.channel import MIB, Channel

PATIENCE = 60
# The starts of the bulk area and of the pinned heap.
WATCHED = (0, 16 * MIB)
WATCHED_SIZE = 4096


@contextlib.contextmanager
def host(shared_arena: bool, log: Path) -> Iterator[str]:
    """The address of a vgpud on the software device."""
    before = dict(os.environ)
    os.environ["VGPU_DISABLE"] = "" if shared_arena else "zero-copy"
    with contextlib.ExitStack() as stack:
        try:
            daemon = stack.enter_context(vgpu.daemon("software", log))
        finally:
            os.environ.clear()
            os.environ.update(before)
        yield daemon.address


def to_hex(data: bytes) -> str:
    kept = len(data.rstrip(data[-1:])) + 1
    return f"{data[:kept].hex()}+{len(data) - kept}" if len(data) - kept > 1024 else data.hex()


def tap(guest: Channel, worker: Channel, shared: bool) -> Iterator[str]:
    known = dict.fromkeys(WATCHED if shared else (), bytes(WATCHED_SIZE))

    def mirror(source: Channel, target: Channel) -> None:
        for offset, before in known.items():
            data = source.arena(offset, WATCHED_SIZE)
            if data != before and target.arena(offset, WATCHED_SIZE) == before:
                known[offset] = data
                target.set_arena(offset, data)

    while not guest.peer_is_gone():
        for ring in ("command", "urgent"):
            for message in guest.receive(ring):
                mirror(guest, worker)
                yield f"{ring} {to_hex(message)}"
                worker.send(ring, message)
        for message in worker.receive("reply"):
            mirror(worker, guest)
            yield f"reply {message.hex()}"
            guest.send("reply", message)
        if worker.peer_is_gone():
            raise HarnessError("the worker ended during the recording")


def record(command: list[str], server: str, shared: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/tap")
        listener.listen()
        listener.settimeout(PATIENCE)
        environment = {**os.environ, "VGPU_SERVER": f"unix:{folder}/tap"}
        with (
            contextlib.closing(Channel.request(server)) as worker,
            subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as program,
            contextlib.closing(
                Channel.grant(listener.accept()[0], worker.size, worker.flags)
            ) as guest,
        ):
            lines = list(tap(guest, worker, shared))
    if program.returncode:
        raise HarnessError(f"{' '.join(command)} failed, so it is not worth recording")
    return lines


def record_all(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    player = str(build_dir() / "tests/play_scene")
    for scene in subprocess.check_output([player], text=True).split():
        shared = scene.startswith("shared-")
        with host(shared, folder / f"{scene}.log") as server:
            lines = record([player, scene], server, shared)
        (folder / f"{scene}.stream").write_text("\n".join(lines) + "\n")


def main() -> int:
    record_all(Path(sys.argv[1]))
    return 0


if __name__ == "__main__":
    run_main("scenes", main)
