"""Starts "ollama serve" in a guest, as an unprivileged user."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.ollama.client import Client
from tools.ollama.server import ENGINES, Server, settings, wait_until_serving
from tools.project import HarnessError
from tools.vm.machine import Guest

STORE = "/models"
"""Where the guest's images must have the host's folder of models."""
THROUGH_VGPU = ("vgpu", "run", "--server", "unix:/run/vgpu/vgpu.sock", "--")


@contextlib.contextmanager
def serve_in(guest: Guest, launcher: Sequence[str], engine: str = ENGINES[0]) -> Iterator[Server]:
    variables = [f"{n}={v}" for n, v in settings(Path("/tmp"), Path(STORE), engine).items()]
    script = shlex.join(["exec", "env", *variables, *launcher, "ollama", "serve"])
    try:
        with guest.start(script) as command, guest.forward(wait_until_serving(command)) as port:
            yield Server(Client("127.0.0.1", port), command)
    except HarnessError as error:
        raise guest.failure(str(error)) from error
