"""A vgpud with the tenants "a" and "b", and guests whose every call a test chooses."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.links.conftest import rig  # noqa: F401
from tools.project import build_dir


class Guest:
    """guest.allocate(4) runs that function of guest.py. A CUDA error comes back as its name."""

    def __init__(self, address, variables):
        libraries = str(build_dir() / "lib/vgpu/guest")
        self.popen = subprocess.Popen(
            [sys.executable, "-S", Path(__file__).with_name("guest.py")],
            env=os.environ | {"LD_LIBRARY_PATH": libraries, "VGPU_SERVER": address} | variables,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def send(self, expression):
        print(expression, file=self.popen.stdin, flush=True)

    def receive(self):
        line = self.popen.stdout.readline()
        assert line, self.popen.stderr.read()
        return ast.literal_eval(line)

    def __getattr__(self, function):
        def call(*arguments):
            self.send(f"{function}(*{arguments!r})")
            return self.receive()

        return call

    def finish(self):
        """Returns the lines on its stderr."""
        return self.popen.communicate(timeout=60)[1].splitlines()


def start_guest(stack, address, context=True, **variables):
    guest = Guest(address, variables)
    stack.enter_context(guest.popen)
    stack.callback(guest.popen.kill)
    if context:
        assert guest.open_context() is None
    return guest


class Host:
    def __init__(self, rig):  # noqa: F811
        self.rig = rig

    def address(self, tenant):
        return f"unix:{self.rig.folder}/{tenant}.sock"

    def start(self, *options, daemon=(), **variables):
        """The options are those of "a"."""
        self.rig.tenant("add", "a", "--listen", self.address("a"), *options)
        self.rig.tenant("add", "b", "--listen", self.address("b"))
        variables = {"VGPU_SOFTWARE_MEMORY_MIB": 4096} | variables
        settings = [f"{name}={value}" for name, value in variables.items()]
        self.daemon = self.rig.start(["env", *settings, *self.rig.daemon_command(*daemon)])
        for tenant in "ab":
            self.daemon.wait_for(f"listening on {self.address(tenant)}")

    def guest(self, tenant="a", context=True, **variables):
        return start_guest(self.rig.stack, self.address(tenant), context, **variables)


@pytest.fixture
def host(rig):  # noqa: F811
    return Host(rig)
