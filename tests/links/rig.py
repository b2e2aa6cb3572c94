"""A host and its guests' agents, all in one scratch folder."""

import contextlib
import itertools
import json
import socket
import subprocess
import time
from pathlib import Path

from tools import vgpu
from tools.process import background

OK = "cudaSuccess"
NO_DEVICE = "cudaErrorNoDevice"
LOST = "cudaErrorDevicesUnavailable"


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def complaint(result):
    assert result.returncode != 0 and result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def workers(daemon):
    found = []
    for pid in daemon.children():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "vgpu-worker\n":
                found.append(pid)
    return found


def dial(address):
    if address.startswith("tls://"):
        return socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 10)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address.removeprefix("unix:"))
    connection.settimeout(10)
    return connection


class Rig:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.state = folder / "state"
        self.local = f"unix:{folder}/default.sock"
        self.numbers = itertools.count()

    def try_tenant(self, *words):
        return run(vgpu.program("vgpu"), "tenant", *words, "--state", self.state)

    def tenant(self, *words):
        result = self.try_tenant(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def shown(self, name):
        """The tenant's entry in the listing."""
        tenants = json.loads(self.tenant("list", "--json"))["tenants"]
        return next(tenant for tenant in tenants if tenant["name"] == name)

    def key_file(self, name):
        path = self.folder / f"{next(self.numbers)}.key"
        path.write_text(self.tenant("key", name))
        return path

    def add(self, name, address):
        """Makes a tenant, and returns the options with which its guest reaches it."""
        self.tenant("add", name, "--listen", address)
        keyed = address.startswith("tls://")
        return {"server": address} | ({"key": self.key_file(name)} if keyed else {})

    def start(self, command):
        log = self.folder / f"{next(self.numbers)}.log"
        process = self.stack.enter_context(background(command, log))
        process.wait_for("listening on")
        return process

    def daemon_command(self, *options):
        own = ["--state", self.state, "--listen", self.local, "--backend", "software"]
        return [vgpu.program("vgpud"), *own, *options]

    def daemon(self, *options):
        return self.start(self.daemon_command(*options))

    def agent(self, way, name="agent"):
        """Returns the process, and the address that programs use."""
        address = f"unix:{self.folder}/{name}/vgpu.sock"
        options = [word for option, value in way.items() for word in (f"--{option}", value)]
        return self.start([vgpu.program("vgpu"), "agent", *options, "--listen", address]), address


def refusal(way):
    """The one line with which "vgpu run" declines to start a command, after any wait."""
    result = run(*vgpu.run_with(**way, timeout="1"), "echo", "started")
    assert (result.returncode, result.stdout) == (125, "")
    (line,) = (line for line in result.stderr.splitlines() if "waiting for the host" not in line)
    return line


def assert_reaches(way):
    result = run(*vgpu.run_with(**way), "echo", "started")
    assert (result.returncode, result.stdout, result.stderr) == (0, "started\n", "")
