"""The seeded models can reveal a fault: shown on the CPU, by planting faults in them."""

from dataclasses import replace

import pytest

from tools.ollama import seeded
from tools.ollama.compare import compare, follow, require_offload, tolerance
from tools.ollama.llama import write_llama
from tools.project import HarnessError

TOKENS = 12
LONG_PROMPT = seeded.prompt(250)
WIDEST_TOLERANCE = tolerance("Q4_K_M")


def against(cpu, model, generation):
    def reference(text, count):
        return cpu.client.generate(model, LONG_PROMPT + text, count)

    return follow(generation, reference, TOKENS, WIDEST_TOLERANCE)


@pytest.mark.parametrize("head_size", seeded.HEAD_SIZES)
def test_every_part_of_a_long_prompt_matters(cpu, head_size):
    model = seeded.model_name("F16", head_size)
    assert against(cpu, model, cpu.client.generate(model, LONG_PROMPT, TOKENS)).agrees
    for start in range(0, 240, 48):
        changed = LONG_PROMPT[:start] + seeded.prompt(16) + LONG_PROMPT[start + 16 :]
        result = against(cpu, model, cpu.client.generate(model, changed, TOKENS))
        assert not result.agrees, f"16 other tokens at {start}: {result}"


def flatten_one_heads_attention(shape, tensors):
    tensors["blk.1.attn_q.weight"][: shape.head_size] = 0
    return shape


def drop_the_end_of_each_row(shape, tensors):
    tensors["blk.0.ffn_down.weight"][:, -shape.feed_forward // 24 :] = 0
    return shape


def rotate_by_other_angles(shape, tensors):
    return replace(shape, rope_base=shape.rope_base * 1.1)


@pytest.mark.parametrize("head_size", seeded.HEAD_SIZES)
@pytest.mark.parametrize(
    "fault", [flatten_one_heads_attention, drop_the_end_of_each_row, rotate_by_other_angles]
)
def test_a_small_fault_exceeds_the_widest_tolerance(cpu, tmp_path, fault, head_size):
    shape = seeded.shape_for(head_size)
    tensors = seeded.weights(shape, seed=head_size)
    write_llama(tmp_path / "faulty.gguf", fault(shape, tensors), tensors, seeded.add_tokenizer)
    cpu.client.create("faulty", tmp_path / "faulty.gguf")
    generation = cpu.client.generate("faulty", LONG_PROMPT, TOKENS)
    result = against(cpu, seeded.model_name("F16", head_size), generation)
    assert not result.agrees, str(result)


def test_a_cpu_run_cannot_pass_for_a_device_run(cpu):
    with pytest.raises(HarnessError, match="on the CPU"):
        compare(cpu.client, cpu.client, seeded.model_name("F16", 64), seeded.prompt(5), 1)
    with pytest.raises(HarnessError, match="no CUDA device"):
        require_offload(cpu.log())
