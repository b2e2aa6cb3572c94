"""Starts the vgpu programs in the build folder."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.process import Process, background
from tools.project import HarnessError, build_dir


def program(name: str) -> str:
    path = build_dir() / "bin" / name
    if not path.exists():
        raise HarnessError(f'{path} has not been built. Run "make".')
    return str(path)


def run_with(**options: str | Path) -> list[str]:
    """What to put before a command: run_with(backend="null") is "vgpu run --backend null --"."""
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return [program("vgpu"), "run", *flags, "--"]


def tenant(state: Path, *words: str) -> str:
    """Runs "vgpu tenant", and returns what it prints."""
    command = [program("vgpu"), "tenant", *words, "--state", str(state)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise HarnessError(result.stderr.strip())
    return result.stdout


def messages(output: str) -> list[str]:
    """The lines that vgpu wrote among a program's output."""
    return re.findall(r"^vgpu: .*", output, re.MULTILINE)


@dataclass(frozen=True)
class Daemon:
    address: str
    process: Process


@contextlib.contextmanager
def daemon(backend: str, log: Path) -> Iterator[Daemon]:
    # Not beside the log, because a socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="vgpud-") as state:
        address = f"unix:{state}/vgpu.sock"
        command = [program("vgpud"), "--state", state, "--listen", address, "--backend", backend]
        with background(command, log) as process:
            process.wait_for("listening on")
            yield Daemon(address, process)
