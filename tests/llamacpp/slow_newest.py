"""The newest llama.cpp, laid out and started as in Ollama 0.30 and later: "make test-llamacpp"."""

import functools

import pytest

from tests.discovery.support import Diagnosis
from tools import vgpu
from tools.llamacpp import kernels, newest
from tools.llamacpp.programs import CONTEXT, Run, without_gpu
from tools.llamacpp.server import list_devices, serve
from tools.ollama import seeded
from tools.ollama.compare import follow, tolerance

BOUND = 0.01
TOKENS = 12
HEALTHY = ["vgpu: using vgpu software device"]

# Each way of multiplying has its own range of tokens at a time.
QUANTIZED_PRODUCTS = {CONTEXT: "mul_mat_q", 1: "mul_mat_vec_q"}
ATTENTION = {CONTEXT: "flash_attn_ext_f16", 1: "flash_attn_ext_vec"}
# One kernel chooses among a power of two of experts. Other numbers are sorted.
CHOOSERS = {8: "topk_moe_cuda", 6: "k_argsort_f32_i32"}


@pytest.fixture(scope="session")
def libraries():
    return newest.install()


@pytest.fixture(scope="session")
def llama(libraries):
    return newest.programs(libraries)


@pytest.fixture(scope="session")
def model_of(llama, tmp_path_factory):
    @functools.cache
    def model_of(kind, head_size=64, experts=0):
        if kind != "F16":
            return llama.quantize(model_of("F16", head_size, experts), kind)
        path = tmp_path_factory.mktemp("model") / "seeded.gguf"
        seeded.write_model(path, head_size, experts)
        return path

    return model_of


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


@pytest.fixture
def check(llama, text, trace):
    """Compares the device with the CPU, and returns the kernels that it ran."""
    launcher = [*vgpu.run_with(backend="software"), "env", f"VGPU_TRACE={trace}"]

    def check(model, batch, flash=True):
        logits, cpu = llama.reference(model, text, flash)
        gpu = llama.compare(launcher, model, logits, flash, batch)
        print(f"mean KL divergence {gpu.divergence}")
        assert cpu.is_all_on_cpu, cpu.log
        assert gpu.is_all_on_gpu, gpu.log
        assert cpu.has_flash_attention == gpu.has_flash_attention == flash
        assert vgpu.messages(gpu.log) == HEALTHY
        assert gpu.divergence < BOUND
        return kernels.launched(trace)

    return check


@pytest.mark.parametrize("batch", ATTENTION)
@pytest.mark.parametrize("head_size", seeded.HEAD_SIZES)
def test_flash_attention(check, model_of, head_size, batch):
    assert ATTENTION[batch] in check(model_of("F16", head_size), batch)


@pytest.mark.parametrize("batch", ATTENTION)
def test_plain_attention(check, model_of, batch):
    ran = check(model_of("F16"), batch, flash=False)
    assert "soft_max_f32" in ran and ATTENTION[batch] not in ran


@pytest.mark.parametrize("batch", QUANTIZED_PRODUCTS)
@pytest.mark.parametrize("kind", ["Q8_0", "Q4_K_M"])
def test_quantized_products(check, model_of, kind, batch):
    assert QUANTIZED_PRODUCTS[batch] in check(model_of(kind), batch)


@pytest.mark.parametrize("batch", QUANTIZED_PRODUCTS)
@pytest.mark.parametrize("experts", CHOOSERS)
def test_a_mixture_of_experts(check, model_of, experts, batch):
    ran = check(model_of("Q8_0", experts=experts), batch)
    assert {CHOOSERS[experts], QUANTIZED_PRODUCTS[batch]} <= ran


def test_a_device_that_computes_nothing_is_beyond_the_bound(llama, model_of, text):
    model = model_of("Q8_0", experts=8)
    logits, _ = llama.reference(model, text, flash=True)
    gpu = llama.compare(vgpu.run_with(backend="null"), model, logits, flash=True)
    assert gpu.is_all_on_gpu
    assert not gpu.divergence < BOUND


def test_ollamas_discovery_finds_the_device_and_its_architecture(llama):
    (device,), run = list_devices(llama, vgpu.run_with(backend="software"))
    assert (device.name, device.description) == ("CUDA0", "vgpu software device")
    assert 0 < device.free_mib <= device.total_mib
    assert "compute capability 9.0" in run.log
    assert list_devices(llama, without_gpu())[0] == []


def test_the_doctor_passes_it(libraries, tmp_path):
    with vgpu.daemon("software", tmp_path / "vgpud.log") as daemon:
        diagnosis = Diagnosis(daemon.address, libraries)
    assert "llama-server can start" in diagnosis.said("ok")
    assert "libggml-cuda.so can use the GPU" in diagnosis.said("ok")
    assert "not supported" not in diagnosis.said("warning")


def ask_server(llama, backend, model, folder):
    """Compares llama-server's answer on the device with its answer on the CPU."""
    prompt = seeded.prompt(CONTEXT)
    launcher = [*vgpu.run_with(backend=backend), "env", f"VGPU_TRACE={folder / 'trace'}"]
    with (
        serve(llama, launcher, model, folder / "device.log") as device,
        serve(llama, without_gpu(), model, folder / "cpu.log") as cpu,
    ):
        answer = device.generate(prompt, TOKENS)
        comparison = follow(
            answer,
            lambda more, count: cpu.generate(prompt + more, count),
            TOKENS,
            tolerance("Q8_0"),
        )
    assert Run(cpu.process.output()).is_all_on_cpu
    print(comparison)
    return comparison, device.process.output()


@pytest.mark.parametrize(("kind", "experts"), [("Q4_K_M", 0), ("Q8_0", 8)])
def test_llama_server_answers_with_the_cpus_numbers(llama, model_of, tmp_path, kind, experts):
    model = model_of(kind, experts=experts)
    comparison, log = ask_server(llama, "software", model, tmp_path)
    assert "offloaded 3/3 layers to GPU" in log and "Flash Attention enabled" in log
    assert Run(log).holders("KV") == {"CUDA0"}
    assert vgpu.messages(log) == HEALTHY
    assert "cudaGraphLaunch(" in (tmp_path / "trace").read_text()
    assert comparison.agrees and len(comparison.differences) == TOKENS, comparison


def test_llama_server_on_a_device_that_computes_nothing_disagrees(llama, model_of, tmp_path):
    comparison, log = ask_server(llama, "null", model_of("Q8_0"), tmp_path)
    assert "offloaded 3/3 layers to GPU" in log
    assert not comparison.agrees
