"""Starts the hosts and agents that the rows need, once each, and runs the programs in bench/."""

import contextlib
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tools import vgpu
from tools.bench.figures import Figure, parse
from tools.process import Process, background, free_port
from tools.project import HarnessError, build_dir

TIMEOUT_SECONDS = 300
ROUNDS = 3
ROUND_SHARE = 0.2
"""Of the stage's seconds. Starting the program and warming up take the rest."""
T = TypeVar("T")


@dataclass(frozen=True)
class Way:
    """How a program reaches its device. For "pci" the agent maps the file itself, with no VM."""

    backend: str
    transport: str = "unix"
    one_core: bool = False
    options: tuple[str, ...] = ()
    """More of vgpud's."""


def pinning(one_core: bool) -> list[str]:
    return ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))] if one_core else []


def output_of(command: Sequence[str | Path]) -> str:
    words = " ".join(map(str, command))
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise HarnessError(f"{words} did not end within {TIMEOUT_SECONDS} s") from error
    if result.returncode:
        raise HarnessError(f"{words} ended with status {result.returncode}:\n{result.stderr}")
    return result.stdout


class Stage:
    def __init__(self, stack: contextlib.ExitStack, seconds: float):
        self.stack, self.seconds = stack, seconds
        self._numbers = itertools.count()
        self._kept: dict[object, Any] = {}
        self._root = self._temporary(None)

    def _temporary(self, parent: str | None) -> Path:
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory("", "vgpu-", parent)))

    def folder(self) -> Path:
        """A new one, which lasts as long as the stage."""
        path = self._root / str(next(self._numbers))
        path.mkdir()
        return path

    def once(self, key: object, make: Callable[[], T]) -> T:
        """For what several rows share."""
        if key not in self._kept:
            self._kept[key] = make()
        kept: T = self._kept[key]
        return kept

    def start(self, way: Way, name: str, *arguments: str | Path) -> Process:
        command = [*pinning(way.one_core), vgpu.program(name), *arguments]
        process = self.stack.enter_context(background(command, self.folder() / "log"))
        process.wait_for("listening on")
        return process

    def _start_host(self, way: Way) -> vgpu.Daemon:
        folder = self.folder()
        local = remote = f"unix:{folder}/vgpu.sock"
        if way.transport == "tls":
            remote = f"tls://127.0.0.1:{free_port()}"
        elif way.transport == "pci":
            remote = f"pci:{self._temporary('/dev/shm')}/region"
        state = ["--state", str(folder / "state")]
        serving = ["--listen", remote, "--backend", way.backend, *way.options]
        host = self.start(way, "vgpud", *state, *serving)
        options = ["--server", remote, "--listen", local]
        if way.transport == "tls":
            key = output_of([vgpu.program("vgpu"), "tenant", "key", "default", *state])
            (folder / "key").write_text(key)
            options += ["--key", str(folder / "key")]
        if way.transport != "unix":
            agent = self.start(way, "vgpu", "agent", *options)
            agent.wait_for("using pci" if way.transport == "pci" else "listening on")
        return vgpu.Daemon(local, host)

    def host(self, way: Way) -> vgpu.Daemon:
        return self.once(way, lambda: self._start_host(way))

    def launcher(self, way: Way, **options: str | Path) -> list[str]:
        """What to put before a command. The options are those of "vgpu run"."""
        return [*pinning(way.one_core), *vgpu.run_with(server=self.host(way).address, **options)]

    def command(self, topic: str, *arguments: str) -> list[str]:
        program = build_dir() / "bench" / f"bench_{topic}"
        if not program.exists():
            raise HarnessError(f'{program} has not been built. Run "make".')
        return [str(program), "--seconds", str(self.seconds * ROUND_SHARE), *arguments]

    @property
    def rounds(self) -> range:
        """A figure and its baseline take turns, so that a change in the machine affects both."""
        return range(ROUNDS if self.seconds else 1)

    def measure(self, way: Way, topic: str, name: str) -> dict[str, Figure]:
        """One round of a measurement of bench/TOPIC.c, through vgpu."""
        return parse(output_of([*self.launcher(way), *self.command(topic, name)]))

    def baseline(self, name: str, one_core: bool = False) -> Figure:
        """One round of it."""
        return parse(output_of([*pinning(one_core), *self.command("baselines", name)]))[name]


@contextlib.contextmanager
def open_stage(seconds: float) -> Iterator[Stage]:
    """seconds is about how long each figure takes."""
    with contextlib.ExitStack() as stack:
        yield Stage(stack, seconds)
