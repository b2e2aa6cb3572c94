"""When vgpu cannot serve Ollama, it says why in one line, and the next program is served."""

import os
import signal
import subprocess

import pytest

from tools import vgpu
from tools.ollama import seeded
from tools.ollama.client import OllamaError
from tools.ollama.compare import compare
from tools.ollama.server import ENGINES, settings

MODEL = seeded.model_name("Q8_0", 64)
PROMPT = seeded.prompt(5)


def test_a_named_server_that_is_down_is_an_error(ollama, tmp_path):
    address = f"unix:{tmp_path}/none"
    result = subprocess.run(
        [*vgpu.run_with(server=address), ollama, "serve"],
        env=os.environ | settings(tmp_path, tmp_path, ENGINES[0]),
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    assert line.startswith("vgpu: ")
    assert address in line


def test_a_server_that_goes_after_discovery_is_named(start, tmp_path):
    with (
        vgpu.daemon("software", tmp_path / "vgpud.log") as daemon,
        start(vgpu.run_with(server=daemon.address)) as device,
    ):
        assert device.log().library() == "CUDA"
        daemon.process.popen.terminate()
        daemon.process.popen.wait(10)
        # Ollama's runner is told that there is no device, and carries on with the CPU.
        device.client.generate(MODEL, PROMPT, 1)
        log = device.log().text
    assert "no CUDA-capable device is detected" in log
    [line] = vgpu.messages(log)
    assert daemon.address in line


@pytest.mark.parametrize("engine", ENGINES)
def test_a_worker_killed_during_generation_fails_that_request_alone(start, cpus, engine, tmp_path):
    with (
        vgpu.daemon("software", tmp_path / "vgpud.log") as daemon,
        start(vgpu.run_with(server=daemon.address), engine) as device,
    ):
        answer = device.client.stream(MODEL, PROMPT, 2000)
        for _ in range(3):
            assert not next(answer)["done"]
        [worker] = daemon.process.children()
        os.kill(worker, signal.SIGKILL)

        with pytest.raises(OllamaError, match="Ollama failed"):
            list(answer)
        device.process.wait_for("CUDA error: ")
        [line] = vgpu.messages(device.log().text)
        assert "worker" in line

        with start(vgpu.run_with(server=daemon.address), engine) as following:
            result = compare(following.client, cpus[engine].client, MODEL, PROMPT, 4)
        assert result.agrees, str(result)
