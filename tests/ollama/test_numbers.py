"""Unmodified Ollama, through vgpu, uses the GPU and gives the CPU's numbers."""

import pytest

from tools import vgpu
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.ollama.round_trips import PER_TOKEN, usual_round_trips
from tools.ollama.server import ENGINES

TOKENS = 12
# ggml multiplies up to 8 tokens with its vector kernels, and more with its matrix kernels. The long
# prompt's answer crosses position 256, where the cache grows and the CUDA graph has to change.
PROMPT_LENGTHS = (5, 250)


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def device(start, engine):
    with start(vgpu.run_with(backend="software"), engine) as server:
        yield server


def test_discovery_finds_a_cuda_device(device):
    assert device.log().library() == "CUDA"
    assert 'description="vgpu software device"' in device.log().device_line()


@pytest.mark.parametrize("length", PROMPT_LENGTHS)
@pytest.mark.parametrize("head_size", seeded.HEAD_SIZES)
@pytest.mark.parametrize("kind", seeded.KINDS)
def test_gives_the_cpus_numbers(device, cpus, engine, kind, head_size, length):
    cpu, model = cpus[engine], seeded.model_name(kind, head_size)
    result = compare(device.client, cpu.client, model, seeded.prompt(length), TOKENS)
    print(result)

    assert cpu.client.kind_of(model) == kind
    assert device.log().engine() == cpu.log().engine() == engine
    assert cpu.log().library() == "cpu"
    assert require_offload(device.log()) == seeded.shape_for(head_size).layers + 1
    assert result.device.prompt_tokens == length
    assert result.agrees, str(result)
    assert len(result.differences) == TOKENS
    assert vgpu.messages(device.log().text)[1:] == [], "only the line that names the device"


def test_a_token_costs_a_graph_and_few_round_trips(start, cpus, engine, tmp_path):
    trace, model = tmp_path / "trace", seeded.model_name("Q4_K_M", 64)
    with start(vgpu.run_with(backend="software", trace=trace), engine) as device:
        result = compare(device.client, cpus[engine].client, model, seeded.prompt(5), TOKENS)
    assert result.agrees, str(result)
    assert usual_round_trips(trace.read_text(), TOKENS) == PER_TOKEN[engine]


@pytest.mark.parametrize("kind", ["F16", "Q4_K_M"])
def test_the_null_backend_looks_healthy_but_fails_the_comparison(start, cpu, kind):
    # Not on Ollama's own engine: it reads back stale bytes, and may fail on a NaN among them.
    model = seeded.model_name(kind, 64)
    with start(vgpu.run_with(backend="null")) as device:
        result = compare(device.client, cpu.client, model, seeded.prompt(5), TOKENS)
        assert require_offload(device.log()) == 3
    assert len(result.device.steps) == TOKENS
    assert not result.agrees
