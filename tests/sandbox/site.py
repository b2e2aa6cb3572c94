"""vgpu installed in a private home folder, with a driver that tries things from inside a worker."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.links.rig import OK, run
from tools.process import background
from tools.project import build_dir

LAYERS = [
    "environment",
    "limits",
    "network",
    "mounts",
    "landlock",
    "uid",
    "privileges",
    "dumps",
    "seccomp",
    "hmm",
]
ORDINARY_USER = 54321

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it changes uid or capabilities")


def only(*layers):
    return ["--sandbox-without", ",".join(each for each in LAYERS if each not in layers)]


def missing_layers(daemon):
    return dict(re.findall(r'lacks its layer "(\w+)": (.*)', daemon.output()))


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


class Site:
    def __init__(self, folder, stack, scenario):
        self.stack, self.scenario = stack, scenario
        folder.chmod(0o755)
        self.home, self.public = folder / "home", folder / "public"
        self.state, self.driver = self.home / "state", self.home / "driver"
        self.address = f"unix:{self.public}/default.sock"
        self.launcher = []
        self.environment = os.environ | {"LD_LIBRARY_PATH": str(self.driver), "SECRET": "1"}
        self.runs = 0
        self.public.mkdir()
        self.public.chmod(0o777)
        self.home.mkdir(0o700)
        self.install()

    def install(self):
        shutil.copytree(build_dir() / "lib/vgpu/host", self.home / "lib/vgpu/host", symlinks=True)
        shutil.copytree(build_dir() / "bin", self.home / "bin", symlinks=True)
        self.driver.mkdir()
        software = shutil.copy(build_dir() / "lib/vgpu/host/libvgpu-software.so", self.driver)
        shutil.copy(build_dir() / "tests/libtrespasser.so", self.driver / "libcuda.so.1")
        for name in ("libnvidia-ml.so.1", "libcublas.so.13"):
            (self.driver / name).symlink_to(Path(software).name)
        for path in (self.driver, *self.driver.iterdir()):
            path.chmod(0o755)

    def as_ordinary_user(self, *options):
        if os.geteuid() == 0:
            user = ORDINARY_USER
            subprocess.run(["chown", "-Rh", f"{user}:{user}", self.home.parent], check=True)
            ids = [f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            self.launcher = ["setpriv", *ids, *options]

    def tenant(self, *words):
        result = run(
            *self.launcher, self.home / "bin/vgpu", "tenant", *words, "--state", self.state
        )
        assert result.returncode == 0, result.stderr

    def command(self, *options):
        state = ["--state", self.state] if self.state else ["--no-state"]
        own = [*state, "--listen", self.address, "--backend", "nvidia"]
        return [*self.launcher, self.home / "bin/vgpud", *own, *options]

    def daemon(self, *options):
        """Its workers start on demand, so they try what is asked of them then."""
        self.runs += 1
        log = self.public / f"{self.runs}.log"
        command = self.command("--ready-workers", "0", *options)
        daemon = self.stack.enter_context(background(command, log, self.environment))
        daemon.wait_for("listening on")
        return daemon

    def tell_driver(self, name, lines):
        (self.driver / name).write_text("".join(f"{line}\n" for line in lines))
        (self.driver / name).chmod(0o644)

    def successes(self, daemon, attempts, address=None):
        """Those of the attempts that succeed in a worker, which then runs a kernel."""
        self.tell_driver("attempts", attempts)
        results = self.scenario(address or self.address, "prepare decode").finish()
        self.tell_driver("attempts", [])
        assert results == ([OK, OK], []), daemon.output()
        outcomes = re.findall(r"trespasser: (\d+)", daemon.output())[-1]
        return [each for each, outcome in zip(attempts, outcomes, strict=True) if outcome == "1"]

    def file(self, name, mode):
        (self.public / name).write_text("another's")
        (self.public / name).chmod(mode)
        return self.public / name

    def server(self, family, kind, address):
        """Returns the port, or the name as the driver takes it."""
        server = self.stack.enter_context(socket.socket(family, kind))
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen(16)
        if family == socket.AF_INET:
            return server.getsockname()[1]
        if not address.startswith("\0"):
            os.chmod(address, 0o777)
        return address.replace("\0", "@")
