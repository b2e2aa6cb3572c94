"""The CPU never takes a GPU's place: not in vgpud, not in a guest, and not for a late host."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.discovery.support import library
from tools import vgpu
from tools.process import background, free_port
from tools.project import build_dir

VGPU = vgpu.program("vgpu")
HASTY = (VGPU, "run", "--timeout", "1")
WAITING = "vgpu: waiting for the host"
BARE_MACHINE = """set -e
for folder in /run /etc /sys/bus/pci /usr/local; do mount -t tmpfs none $folder; done
pci() {
  mkdir -p /sys/bus/pci/devices/0000:00:05.0 && cd /sys/bus/pci/devices/0000:00:05.0
  echo $1 >vendor; echo $2 >device; echo $3 >class; cd /
}
make() { mkdir -p ${1%/*}; touch $1; }
"""
GUESTS = {
    "pci": ("pci 0x1af4 0x1110 0x050000", "vgpu agent --server pci:auto"),
    "settings": ("make /etc/vgpu/agent.conf", "systemctl start vgpu-agent"),
    "key": ("make /etc/vgpu/key", "agent.conf"),
    "installed": ("make /etc/vgpu-installed", "systemctl start vgpu-agent"),
    "container": ("make /usr/local/nvidia/lib64/libvgpu-cuda.so", "VGPU_SERVER"),
    "by-hand": (
        f"mkfifo /run/up; {shlex.quote(VGPU)} agent --server unix:/run/none --ready-fd 3"
        " 3>/run/up & read line </run/up; kill $!; wait $!",
        "Start it again",
    ),
}


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@pytest.fixture(scope="module")
def machine():
    """machine(script) goes before a command, which then sees no more than the script sets up."""
    if run("unshare", "-Urm", "test", "-d", "/sys/bus/pci").returncode:
        pytest.skip("it needs user namespaces, and a PCI bus to cover")
    private = ["env", "-u", "VGPU_SERVER", "unshare", "-Urm", "sh", "-c"]
    return lambda script="": [*private, f'{BARE_MACHINE}{script}\nexec "$@"', "-"]


@pytest.fixture
def broken_driver(tmp_path):
    tmp_path.chmod(0o755)
    software = build_dir() / "lib/vgpu/host/libvgpu-software.so"
    source = "int cuInit() { return 803; }"
    library(tmp_path / "libcuda.so.1", source, software, f"-Wl,-rpath,{software.parent}")
    return os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}


@pytest.mark.parametrize("options", [[], ["--backend", "auto"]])
def test_vgpud_stops_without_a_working_gpu(broken_driver, tmp_path, options):
    own = ["--no-state", "--listen", f"unix:{tmp_path}/s"]
    result = run(vgpu.program("vgpud"), *own, *options, env=broken_driver)
    assert result.returncode == 1
    assert "cuInit failed" in result.stderr and "--backend software" in result.stderr


@pytest.mark.parametrize("options", [[], ["--backend", "auto"]])
def test_a_private_run_does_not_hide_a_broken_driver(machine, broken_driver, options):
    result = run(*machine(), *HASTY, *options, "echo", "ran", env=broken_driver)
    assert (result.returncode, result.stdout) == (125, "")
    assert "cuInit failed" in result.stderr


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has NVIDIA's driver")
def test_a_private_run_gets_the_cpu_only_where_there_is_no_gpu(machine):
    with_gpu = run(*machine("pci 0x10de 0x2684 0x030000"), *HASTY, "echo", "ran")
    assert (with_gpu.returncode, with_gpu.stdout) == (125, "")
    assert "Install NVIDIA's driver" in with_gpu.stderr
    with_audio = run(*machine("pci 0x10de 0x22ba 0x040300"), *HASTY, "echo", "ran")
    assert with_audio.stdout == "ran\n" and "which is the CPU" in with_audio.stderr


@pytest.mark.parametrize("kind", GUESTS)
def test_a_guest_whose_agent_is_down_gets_no_private_device(machine, kind, tmp_path):
    script, remedy = GUESTS[kind]
    guest = machine(script)
    for options in ([], ["--backend", "auto"]):
        with background([*guest, VGPU, "run", *options, "true"], tmp_path / "log") as job:
            assert remedy in job.wait_for(f"{WAITING}, for up to 30 s.*\n")[0]
    report = json.loads(run(*guest, VGPU, "doctor", "--json").stdout)
    assert not report["ok"] and remedy in report["findings"][-1]["message"]
    assert run(*guest, VGPU, "smi").returncode == 1


def test_a_named_server_gets_no_stand_in(machine, tmp_path):
    named = machine(f"export VGPU_SERVER=unix:{tmp_path}/down")
    result = run(*named, *HASTY, "--backend", "auto", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")


def test_a_guest_may_name_a_backend(machine):
    guest = machine(GUESTS["settings"][0])
    assert run(*guest, *HASTY, "--backend", "null", "echo", "ran").stdout == "ran\n"


def test_a_guest_waits_for_its_agent(machine, tmp_path):
    late = f"{shlex.quote(vgpu.program('vgpud'))} --no-state --backend null"
    asked = f"until grep -q waiting {tmp_path}/log; do sleep 0.05; done"
    script = f"make /etc/vgpu/agent.conf; ({asked}; exec {late}) &"
    with background([*machine(script), VGPU, "run", "echo", "ran"], tmp_path / "log") as job:
        job.wait_for(f"(?s){WAITING}.*\nran\n")


class Host:
    """One tenant on one link, and a vgpud that has yet to start."""

    def __init__(self, link, folder):
        self.folder, self.state = folder, folder / "state"
        addresses = {"tls": f"tls://127.0.0.1:{free_port()}", "pci": f"pci:{folder}/region"}
        self.way = {"server": addresses.get(link, f"unix:{folder}/vm")}
        vgpu.tenant(self.state, "add", "vm", "--listen", self.way["server"])
        if link == "tls":
            self.way["key"] = folder / "key"
            self.way["key"].write_text(vgpu.tenant(self.state, "key", "vm"))

    def start(self):
        own = ["--state", self.state, "--listen", f"unix:{self.folder}/s", "--backend", "null"]
        return background([vgpu.program("vgpud"), *own], self.folder / "vgpud.log")


@pytest.fixture
def host(request):
    with tempfile.TemporaryDirectory(prefix="vgpu-", dir="/dev/shm") as folder:
        yield Host(request.param, Path(folder))


@pytest.mark.parametrize("host", ["tls", "pci"], indirect=True)
def test_a_command_waits_for_the_host_and_starts_when_it_comes(host, tmp_path):
    with background([*vgpu.run_with(**host.way), "echo", "ran"], tmp_path / "log") as job:
        job.wait_for(WAITING)
        with host.start():
            assert job.popen.wait(60) == 0
    assert job.output().splitlines()[1:] == ["ran"]


@pytest.mark.parametrize("host", ["unix"], indirect=True)
def test_behind_a_standing_agent_it_gives_up_with_the_cause(host, tmp_path):
    address = f"unix:{host.folder}/agent"
    agent = [VGPU, "agent", "--server", host.way["server"], "--listen", address]
    with background(agent, tmp_path / "log") as job:
        job.wait_for("listening on")
        result = run(*HASTY, "--server", address, "echo", "ran")
    first, last = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (125, "")
    assert first.startswith(WAITING)
    assert "gave up after 1 s" in last and "vgpud is not running" in last


@pytest.mark.parametrize("host", ["unix", "tls", "pci"], indirect=True)
def test_a_refusal_is_not_waited_out_and_a_removal_is_not_blamed_on_vgpud(host):
    with host.start() as daemon:
        daemon.wait_for(f"listening on {host.way['server']}")
        vgpu.tenant(host.state, "quarantine", "vm")
        said = run(*vgpu.run_with(**host.way), "true").stderr
        assert "quarantined" in said and WAITING not in said
        vgpu.tenant(host.state, "remove", "vm")
        said = run(*vgpu.run_with(**host.way, timeout="1"), "true").stderr
    assert "has been removed" in said and "start vgpud" not in said.lower()
