"""Unmodified llama.cpp runs wholly on the GPU, and gives its own CPU's probabilities."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools import vgpu
from tools.llamacpp.programs import CONTEXT
from tools.project import HarnessError

BOUND = 0.01

ON_GPU = [
    *("F32", "F16", "BF16", "Q8_0", "Q5_0", "Q5_1", "Q4_0", "Q4_1", "MXFP4_MOE"),
    *("Q6_K", "Q5_K_S", "Q5_K_M", "Q4_K_S", "Q4_K_M", "Q3_K_S", "Q3_K_M", "Q3_K_L", "Q2_K"),
    *("IQ4_NL", "IQ4_XS", "IQ3_XXS", "IQ3_XS", "IQ3_S", "IQ3_M"),
]
# llama.cpp has no CUDA kernels for these, and multiplies by such weights on the CPU.
TERNARY = ["TQ1_0", "TQ2_0"]
# As mixtures, the first has no MXFP4 in a dense model, and the second needs an importance matrix.
UNMIXED = ["MXFP4_MOE", "IQ3_XXS"]

# Tokens at a time, and contexts. llama.cpp has different kernels for a batch and for one token.
PASSES = [(CONTEXT, 3), (1, 1)]


@pytest.mark.parametrize("kind", ON_GPU + TERNARY)
def test_the_divergence_from_the_cpu_is_within_the_bound(llama, model, text, kind):
    quantized = llama.quantize(model, kind, *(["--pure"] if kind in UNMIXED else []))

    def check(flash):
        for batch, chunks in PASSES:
            logits, cpu = llama.reference(quantized, text, flash, chunks)
            gpu = llama.compare(vgpu.run_with(backend="software"), quantized, logits, flash, batch)
            print(f"{kind} flash={flash} batch={batch}: {gpu.divergence}")
            assert cpu.is_all_on_cpu and not cpu.is_all_on_gpu, cpu.log
            assert gpu.is_all_on_gpu == (kind in ON_GPU) and not gpu.is_all_on_cpu, gpu.log
            assert cpu.has_flash_attention == gpu.has_flash_attention == flash
            assert vgpu.messages(gpu.log) == ["vgpu: using vgpu software device"]
            assert gpu.divergence < BOUND

    with ThreadPoolExecutor() as pool:
        list(pool.map(check, (True, False)))


def test_every_other_type_needs_an_importance_matrix(llama, model):
    with pytest.raises(HarnessError) as usage:
        llama.run_on_cpu("llama-quantize", "--help")
    offered = set(re.findall(r"^ *\d+ +or +(\w+) *: (?!alias)", str(usage.value), re.MULTILINE))
    assert offered > set(ON_GPU + TERNARY)
    for kind in offered - set(ON_GPU + TERNARY):
        with pytest.raises(HarnessError, match="importance matrix"):
            llama.quantize(model, kind)


def test_a_device_that_computes_nothing_is_beyond_the_bound(llama, model, text):
    logits, _ = llama.reference(model, text, flash=True)
    gpu = llama.compare(vgpu.run_with(backend="null"), model, logits, flash=True)
    assert gpu.is_all_on_gpu
    assert not gpu.divergence < BOUND


def test_slightly_wrong_weights_are_beyond_the_bound(llama, model, text):
    logits, _ = llama.reference(model, text, flash=True)
    rounded = llama.quantize(model, "Q5_0")
    gpu = llama.compare(vgpu.run_with(backend="software"), rounded, logits, flash=True)
    assert gpu.divergence > BOUND
