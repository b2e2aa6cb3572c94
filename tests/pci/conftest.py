"""The PCI link without a VM: the agent maps the host's file itself."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tools import vgpu
from tools.process import background
from tools.project import build_dir

COPIER = Path(__file__).with_name("copier.py")
PINNER = Path(__file__).with_name("pinner.py")


class Copier:
    """A program that has uploaded its own random bytes, and checks them when told to finish."""

    def __init__(self, popen):
        self.popen = popen

    def ready(self):
        assert self.popen.stdout.readline() == "uploaded\n", self.popen.stderr.read()
        return self

    def finish(self):
        """Returns the last word of its output, and its stderr."""
        output, errors = self.popen.communicate("\n", timeout=60)
        return output.split()[-1], errors


class Pinner:
    def __init__(self, popen):
        self.popen = popen

    def ask(self, *words):
        print(*words, file=self.popen.stdin, flush=True)
        answer = self.popen.stdout.readline()
        assert answer, self.popen.stderr.read()
        return answer.strip()


class Link:
    def __init__(self, folder, logs, stack):
        self.folder, self.logs, self.stack = folder, logs, stack
        self.file = folder / "region"
        self.address = f"unix:{folder}/agent.sock"
        self.numbers = itertools.count()
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": str(build_dir() / "lib/vgpu/guest"),
            "VGPU_SERVER": self.address,
        }

    def start(self, name, *arguments):
        log = self.logs / f"{name}-{next(self.numbers)}.log"
        return self.stack.enter_context(background([vgpu.program(name), *arguments], log))

    def start_host(self, mebibytes=0):
        if mebibytes:
            self.file.touch()
            os.truncate(self.file, mebibytes << 20)
        options = ["--state", self.folder / "state", "--backend", "software"]
        self.host = self.start("vgpud", *options, "--listen", f"pci:{self.file}")
        self.host.wait_for("listening on")

    def start_agent(self, *options):
        addresses = ["--server", f"pci:{self.file}", "--listen", self.address]
        self.agent = self.start("vgpu", "agent", *addresses, *options)
        self.agent.wait_for("vgpu agent: (?!listening)")

    def script(self, launcher, *arguments):
        popen = subprocess.Popen(
            [*launcher, sys.executable, "-S", *arguments],
            env=self.environment,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.stack.enter_context(popen)
        self.stack.callback(popen.kill)
        return popen

    def copier(self, mebibytes=1, launcher=()):
        return Copier(self.script(launcher, COPIER, str(mebibytes)))

    def pinner(self, launcher=()):
        return Pinner(self.script(launcher, PINNER))

    def assert_works(self):
        assert self.copier().finish() == ("intact", "")

    def assert_refuses(self, cause):
        result, errors = self.copier().finish()
        assert result == "CUDA_ERROR_NO_DEVICE"
        assert cause in errors
        assert cause in self.agent.output()


@pytest.fixture
def link(tmp_path):
    """With nothing started yet."""
    with (
        tempfile.TemporaryDirectory(prefix="vgpu-test-", dir="/dev/shm") as folder,
        contextlib.ExitStack() as stack,
    ):
        yield Link(Path(folder), tmp_path, stack)


@pytest.fixture
def running(link):
    link.start_host()
    link.start_agent()
    return link
