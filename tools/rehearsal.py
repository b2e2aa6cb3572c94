"""Installs NVIDIA's driver for the rehearsal, and runs commands there."""

import os
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import conda, vgpu
from tools.project import HarnessError, run_main

# The stand-in is written for this release: see tests/rehearsal/stand_in/board.h.
RELEASE = "595.45.04"


@dataclass(frozen=True)
class Run:
    status: int
    stdout: str
    stderr: str
    launches: list[str]


def launcher(*options: str | Path, native: bool) -> list[str]:
    """What to put before a command."""
    return [vgpu.program("rehearse"), *map(str, options), *(["--native"] if native else [])]


def run(
    command: Sequence[str | Path],
    *options: str,
    native: bool,
    environment: Mapping[str, str] | None = None,
    seconds: float = 120,
) -> Run:
    """The options are those of rehearse, and the environment adds to this process's own."""
    with tempfile.NamedTemporaryFile("r") as launches:
        words = [
            *launcher(*options, "--launches", launches.name, native=native),
            *map(str, command),
        ]
        with subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(environment or {})},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                ending = "".join(process.communicate())[-4000:]
                raise HarnessError(f"{' '.join(words)} ran for {seconds:g} s:\n{ending}") from None
        return Run(process.returncode, stdout, stderr, launches.read().splitlines())


def launch_differences(native: Run, remote: Run) -> list[str]:
    """Order is left out, because launches of different streams and threads have none."""
    first, second = Counter(native.launches), Counter(remote.launches)
    return [
        f"launch {shape}: {first[shape]} natively, {second[shape]} through vgpu"
        for shape in first | second
        if first[shape] != second[shape]
    ]


def install() -> Path:
    return conda.cached(f"driver-{RELEASE}", (), [f"cuda-compat-impl={RELEASE}"])


def main() -> int:
    install()
    return 0


if __name__ == "__main__":
    run_main("setup", main)
