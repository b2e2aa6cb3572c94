"""A vgpud with many tenants of differing limits and links, and what it holds of the machine."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools import vgpu
from tools.process import Process, background, free_port
from tools.project import HarnessError

MIB = 1 << 20
GPUS = 2
# Each tenant takes the next of these.
SETTINGS = (
    "--memory 64M --pool all",
    "--memory 32M --weight 3 --gpus 0",
    "--weight 8 --gpus 1 --processes 4",
    "--memory 128M --host-memory 64M --ceiling 50",
    "--pool 0,1 --call-rate 2000",
)
# And one in so many arrives by each of these links, through an agent.
LINKS = {7: "tls", 11: "pci", 13: "stream"}


@dataclass(frozen=True)
class Holdings:
    """What must return to where it began."""

    descriptors: int
    processes: int
    mappings: int
    device_memory: int
    host_memory: int


@dataclass(frozen=True)
class Host:
    state: Path
    daemon: Process
    servers: dict[str, str]  # where each tenant's programs connect
    links: dict[str, str]
    agents: dict[str, Process]

    def tenant(self, *words: str) -> str:
        return vgpu.tenant(self.state, *words)

    def listing(self) -> list[dict[str, Any]]:
        if (status := self.daemon.status()) is not None:
            raise HarnessError(f"vgpud ended with status {status}. See {self.daemon.log}.")
        return list(json.loads(self.tenant("list", "--json"))["tenants"])

    def workers(self) -> dict[int, int]:
        """Each worker's pid, by its program's."""
        programs = [each for tenant in self.listing() for each in tenant["use"]["programs"]]
        return {program["pid"]: program["worker"] for program in programs}

    def memory(self, field: str) -> int:
        """A line of vgpud's /proc status, in bytes."""
        status = Path(f"/proc/{self.daemon.popen.pid}/status").read_text()
        return int(re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[0]) * 1024

    def holdings(self) -> Holdings:
        uses = [tenant["use"] for tenant in self.listing()]
        folder = Path(f"/proc/{self.daemon.popen.pid}")
        # Which tenants have a worker waiting may differ, but not how many.
        return Holdings(
            descriptors=len(os.listdir(folder / "fd")),
            processes=len(self.daemon.children()) + len(self.daemon.ready_workers()),
            mappings=len((folder / "maps").read_text().splitlines()),
            device_memory=sum(use["memory"] for use in uses),
            host_memory=sum(use["host_memory"] for use in uses),
        )


def add_tenant(host: Host, number: int, logs: Path, stack: contextlib.ExitStack) -> None:
    name = f"tenant{number:02}"
    local = host.servers[name] = f"unix:{host.state}/{name}.sock"
    link = next((kind for every, kind in LINKS.items() if number % every == every - 1), None)
    address = {
        None: local,
        "tls": f"tls://127.0.0.1:{free_port()}",
        "pci": f"pci:{host.state}/{name}",
        # What a hypervisor makes of a guest's vsock.
        "stream": f"unix:{host.state}/{name}.vsock",
    }[link]
    # No kill is a fault, and one that was taken for a fault would end the tenant's other programs.
    settings = ["--faults", "1", *SETTINGS[number % len(SETTINGS)].split()]
    host.tenant("add", name, "--listen", address, *settings)
    host.links[name] = link or "unix"
    if not link:
        return
    agent = [vgpu.program("vgpu"), "agent", "--server", address, "--listen", local]
    if link == "tls":
        key = host.state / f"{name}.key"
        key.write_text(host.tenant("key", name))
        agent += ["--key", str(key)]
    host.agents[name] = stack.enter_context(background(agent, logs / f"{name}-agent.log"))
    host.agents[name].wait_for("listening on")


@contextlib.contextmanager
def open_host(tenants: int, logs: Path) -> Iterator[Host]:
    with contextlib.ExitStack() as stack:
        # A PCI link's file must be on tmpfs.
        state = Path(stack.enter_context(tempfile.TemporaryDirectory("", "vgpu-", "/dev/shm")))
        options = ["--state", str(state), "--listen", f"unix:{state}/default.sock"]
        command = [
            vgpu.program("vgpud"),
            *options,
            "--backend",
            "software",
            "--ready-seconds",
            "86400",
        ]
        environment = os.environ | {"VGPU_SOFTWARE_DEVICES": str(GPUS)}
        daemon = stack.enter_context(background(command, logs / "vgpud.log", environment))
        daemon.wait_for("listening on")
        host = Host(state, daemon, {}, {}, {})
        for number in range(tenants):
            add_tenant(host, number, logs, stack)
        yield host
