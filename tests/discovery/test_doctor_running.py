"""vgpu doctor notices an Ollama that is running with no GPU, although all else is well."""

import contextlib
import json
import os
import subprocess

import pytest

from tests.discovery.support import GUEST, run
from tools import vgpu
from tools.ollama.server import CPU_ONLY, inherited, settings, wait_until_serving
from tools.process import background

APART = ["unshare", "--user", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
PRELOAD = ":".join(str(path) for path in sorted(GUEST.glob("libvgpu-*.so"), reverse=True))


@pytest.fixture
def running(ollama, tmp_path):
    """Starts Ollama where the doctor sees no other, and gives what the doctor says of it."""
    if subprocess.run([*APART, "true"], capture_output=True).returncode:
        pytest.skip("it needs user namespaces")
    with contextlib.ExitStack() as stack:

        def start(*launcher):
            environment = inherited(os.environ) | settings(tmp_path, tmp_path / "models", "ollama")
            command = [*APART, *launcher, ollama, "serve"]
            job = stack.enter_context(background(command, tmp_path / "ollama.log", environment))
            wait_until_serving(job)
            (pid,) = job.children()
            stack.callback(os.kill, pid, 9)
            beside = ["nsenter", f"--target={pid}", "--user", "--preserve-credentials"]

            def diagnose(server, launcher=(*beside, "--pid", "--mount")):
                doctor = [vgpu.program("vgpu"), "doctor", "--json", "--server", server]
                findings = json.loads(run(*launcher, *doctor).stdout)["findings"]
                assert "environment" in {each["check"] for each in findings}
                return [
                    f"{f['status']}: {f['message']}" for f in findings if f["check"] == "ollama"
                ]

            return diagnose

        yield start


def test_one_that_started_before_its_host(running, server, tmp_path):
    late = f"unix:{tmp_path}/s"
    diagnose = running("env", f"LD_PRELOAD={PRELOAD}", f"VGPU_SERVER={late}")
    (tmp_path / "s").symlink_to(server.removeprefix("unix:"))
    (said,) = diagnose(late)
    assert said.startswith("fault: ") and "has no GPU" in said and "Restart it" in said
    assert not any("pid 1)" in line for line in diagnose(late, launcher=())), "a container's"
    with vgpu.daemon("software", tmp_path / "vgpud.log") as another:
        assert diagnose(another.address) == []


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has NVIDIA's driver")
def test_one_that_started_without_vgpu(running, server):
    (said,) = running()(server)
    assert "without vgpu" in said and "vgpu run -- ollama serve" in said


def test_one_that_has_the_gpu(running, server, under_run):
    assert running(*under_run)(server) == ["ok: the Ollama that is running (pid 1) has found a GPU"]


def test_one_that_is_meant_for_the_cpu(running, server):
    assert running(*CPU_ONLY)(server) == []
