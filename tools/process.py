"""Background programs whose output goes to a log, and that end together with their children."""

import abc
import contextlib
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.project import HarnessError

POLL_SECONDS = 0.02
STOP_SECONDS = 10


@dataclass(frozen=True)
class Logged(abc.ABC):
    """A program, on this machine or in a guest, whose output goes to a file here."""

    log: Path

    @abc.abstractmethod
    def status(self) -> int | None:
        """None while it runs."""

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_for(self, pattern: str, seconds: float = 60) -> re.Match[str]:
        """Waits for the output to match, and fails as soon as it no longer can."""
        deadline = time.monotonic() + seconds
        while True:
            status = self.status()
            if match := re.search(pattern, self.output()):
                return match
            if status is not None or time.monotonic() > deadline:
                what = f"ran for {seconds:g} s" if status is None else f"ended with status {status}"
                ending = "\n".join(self.output().splitlines()[-20:])
                raise HarnessError(
                    f"the program {what} without printing /{pattern}/. {self.log} ends:\n{ending}"
                )
            time.sleep(POLL_SECONDS)


@dataclass(frozen=True)
class Process(Logged):
    popen: "subprocess.Popen[bytes]"

    def status(self) -> int | None:
        return self.popen.poll()

    def children(self) -> list[int]:
        """All but vgpud's ready workers, and its forks that may yet become one."""
        named = self._named_children()
        with contextlib.suppress(OSError):
            if Path(f"/proc/{self.popen.pid}/comm").read_text() == "vgpud\n":
                return [pid for pid, name in named if name not in (b"vgpu-ready", b"vgpud")]
        return [pid for pid, _ in named]

    def ready_workers(self) -> list[int]:
        return [pid for pid, name in self._named_children() if name == b"vgpu-ready"]

    def _named_children(self) -> list[tuple[int, bytes]]:
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                # The name, in brackets, may itself hold spaces and brackets.
                head, _, rest = stat.read_bytes().rpartition(b")")
                state, parent = rest.split()[:2]
                if int(parent) == self.popen.pid and state != b"Z":
                    found.append((int(stat.parent.name), head.partition(b"(")[2]))
        return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def background(
    command: Sequence[str | Path], log: Path, environment: Mapping[str, str] | None = None
) -> Iterator[Process]:
    with log.open("wb") as output:
        popen = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
        )
    try:
        yield Process(log, popen)
    finally:
        popen.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            popen.wait(STOP_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(popen.pid, signal.SIGKILL)
        popen.wait()
