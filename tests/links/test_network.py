"""Unmodified Ollama on one network namespace, and its GPU on another."""

import pytest

from tests.links.namespaces import HOST, NOBODY, two_machines
from tests.links.rig import refusal
from tools import vgpu
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.ollama.round_trips import PER_TOKEN, usual_round_trips
from tools.ollama.server import CPU_ONLY, ENGINES, serve

TOKENS = 12


@pytest.fixture
def guest(rig):
    """Leaves the test in the guest's namespace, and gives its options for "vgpu run"."""
    way = rig.add("vm", "tls://0.0.0.0:7443") | {"server": f"tls://{HOST}:7443"}
    with two_machines(rig.daemon):
        yield way


@pytest.mark.parametrize("engine", ENGINES)
def test_ollama_gives_the_cpus_numbers_over_tls(ollama, guest, engine, tmp_path):
    model, store = seeded.model_name("Q4_K_M", 64), tmp_path / "models"
    seeded.write_model(tmp_path / "model.gguf", 64)
    launcher = vgpu.run_with(**guest, trace=tmp_path / "trace")
    with (
        serve(ollama, CPU_ONLY, tmp_path / "cpu", store, engine) as cpu,
        serve(ollama, launcher, tmp_path / "device", store, engine) as device,
    ):
        cpu.client.create(model, tmp_path / "model.gguf", "Q4_K_M")
        result = compare(device.client, cpu.client, model, seeded.prompt(40), TOKENS)
    print(result)
    assert require_offload(device.log()) == seeded.shape_for(64).layers + 1
    assert result.agrees, str(result)
    assert len(result.differences) == TOKENS
    assert vgpu.messages(device.log().text) == []
    assert usual_round_trips((tmp_path / "trace").read_text(), TOKENS) == PER_TOKEN[engine]


def test_a_host_that_is_down_is_named_before_the_program_gives_up(guest):
    line = refusal(guest | {"server": f"tls://{NOBODY}:7443"})
    assert f"cannot reach tls://{NOBODY}:7443" in line and "Check that the host is up" in line
