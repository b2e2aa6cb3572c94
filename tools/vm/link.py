"""Joins a guest to the host's device as an operator would: a tenant, vgpud and the agent."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools import vgpu
from tools.process import Process, background
from tools.vm.files import tool
from tools.vm.machine import ROOT_USER, Command, Guest

TENANT = "vm"


@dataclass(frozen=True)
class Host:
    """The host's side of one VM. It outlasts any one run of vgpud."""

    state: Path
    region: Path

    @property
    def local_address(self) -> str:
        """Where the host's own programs connect, as another tenant."""
        return f"unix:{self.state}/vgpu.sock"

    def qemu_arguments(self) -> list[str]:
        command = [vgpu.program("vgpu"), "config", "qemu", TENANT, "--state", str(self.state)]
        return shlex.split(tool(*command))

    @contextlib.contextmanager
    def daemon(self, log: Path, backend: str = "software") -> Iterator[Process]:
        options = ["--state", str(self.state), "--listen", self.local_address, "--backend", backend]
        with background([vgpu.program("vgpud"), *options], log) as process:
            process.wait_for("listening on pci:")
            yield process


@contextlib.contextmanager
def prepare_host(region_size: int | None = None) -> Iterator[Host]:
    with tempfile.TemporaryDirectory(prefix="vgpu-vm-", dir="/dev/shm") as folder:
        host = Host(Path(folder, "state"), Path(folder, "region"))
        if region_size:
            host.region.touch(0o600)
            os.truncate(host.region, region_size)
        options = ["--listen", f"pci:{host.region}"]
        # The tests fault on purpose, often enough to earn a quarantine.
        options += ["--faults", "none"]
        vgpu.tenant(host.state, "add", TENANT, *options)
        yield host


@contextlib.contextmanager
def agent(guest: Guest, server: str = "pci:auto") -> Iterator[Command]:
    """Serves the guest's default socket, whether or not the host is there yet."""
    script = f"exec vgpu agent --server {shlex.quote(server)} --direct-user user"
    with guest.start(script, ROOT_USER) as command:
        command.wait_for("vgpu agent: .*\n")
        yield command
