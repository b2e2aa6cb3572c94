"""A vgpud that serves metrics, with the tenants "default" and "vm"."""

import json
import subprocess
import urllib.request

from tests.links.rig import run, wait_until
from tools import vgpu
from tools.process import free_port
from tools.project import build_dir

LIMITS = ["--memory", "64M", "--host-memory", "1G", "--weight", "3"]


def parse(page):
    lines = [line.rpartition(" ") for line in page.splitlines() if not line.startswith("#")]
    return {series: float(value) for series, _, value in lines}


class Host:
    def __init__(self, rig):
        self.rig, self.port = rig, free_port()
        self.vm = f"unix:{rig.folder}/vm.sock"
        rig.tenant("add", "vm", "--listen", self.vm, *LIMITS)
        self.start()

    def start(self):
        self.daemon = self.rig.daemon("--metrics", f"127.0.0.1:{self.port}")

    def contend(self):
        """Has both tenants compute without a pause, until "vm" has had to wait for a turn."""
        for address in (self.rig.local, self.vm):
            command = [*vgpu.run_with(server=address), build_dir() / "tests/soak_guest", "1", "0"]
            guest = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            self.rig.stack.enter_context(guest)
            self.rig.stack.callback(guest.kill)
        wait_until(lambda: self.metric("queue_wait_seconds_sum") > 0)

    def open(self, path="/metrics", **options):
        # The loopback is never behind the environment's proxy.
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=30, **options)

    def page(self):
        with self.open() as response:
            return response.read().decode()

    def metric(self, name, tenant="vm", **labels):
        pairs = ",".join(f'{key}="{value}"' for key, value in {"tenant": tenant, **labels}.items())
        return parse(self.page()).get(f"vgpu_tenant_{name}{{{pairs}}}")

    def wait_for(self, name, value, **labels):
        wait_until(lambda: self.metric(name, **labels) == value)

    def worker(self):
        """The pid of the only worker that serves a program."""
        tenants = json.loads(self.rig.tenant("list", "--json"))["tenants"]
        (program,) = [program for each in tenants for program in each["use"]["programs"]]
        return program["worker"]

    def top_command(self, *options):
        return [vgpu.program("vgpu"), "top", "--state", str(self.rig.state), *options]

    def top(self, *options):
        result = run(*self.top_command("--interval", "10ms", *options))
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def report(self, name="vm"):
        return next(
            each for each in json.loads(self.top("--json"))["tenants"] if each["name"] == name
        )
