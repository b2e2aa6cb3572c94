"""Small Llama models and prompts made from seeds, in which a wrong kernel shows."""

from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np

from tools.ollama.llama import Shape, Tensor, write_llama

KINDS = ("F16", "Q8_0", "Q4_K_M")
HEAD_SIZES = (64, 128)

# Every ordinary token is one character and none merge, so generated text turns back into the very
# same tokens. The special ones come last, so that all-zero logits still produce text.
CHARACTERS = [chr(0x4E00 + index) for index in range(1021)]
SPECIAL = ["<unk>", "<s>", "</s>"]

# Standard deviations, for inputs of unit size. Larger ones magnify a kernel's mistakes, but also
# the honest rounding differences between the CPU and a GPU.
SCORE_SPREAD = 2.0
ATTENTION_GAIN = 2.0
LOGIT_SPREAD = 2.5
# Rounding can swap the last expert that is chosen for the next. This keeps their share small.
ROUTER_SPREAD = 2.0


def shape_for(head_size: int) -> Shape:
    # Rows are multiples of 256, or Ollama would fall back from Q4_K to another type. A feed-forward
    # of three times the width keeps ggml's tensors clear of the race in docs/ptx-engine.md.
    return Shape(
        layers=2,
        width=4 * head_size,
        feed_forward=12 * head_size,
        heads=4,
        kv_heads=2,
        vocabulary=len(CHARACTERS) + len(SPECIAL),
        context=4096,
        rope_base=10000,
        epsilon=1e-5,
    )


def weights(shape: Shape, seed: int) -> dict[str, Tensor]:
    # Unlike numpy's newer generators, this one gives the same numbers in every release.
    random = np.random.RandomState(seed)
    width, kv_width = shape.width, shape.kv_heads * shape.head_size

    def matrix(rows: int, columns: int, gain: float = 1) -> Tensor:
        return random.normal(0, gain / columns**0.5, (rows, columns)).astype(np.float32)

    def norm() -> Tensor:
        return random.uniform(0.7, 1.3, width).astype(np.float32)

    def feed_forward() -> dict[str, Tensor]:
        inward, outward = (shape.feed_forward, width), (width, shape.feed_forward)
        sizes = {"ffn_gate": inward, "ffn_up": inward, "ffn_down": outward}
        if not shape.experts:
            return {name: matrix(*size) for name, size in sizes.items()}
        return {"ffn_gate_inp": matrix(shape.experts, width, ROUTER_SPREAD)} | {
            f"{name}_exps": np.stack([matrix(*size) for _ in range(shape.experts)])
            for name, size in sizes.items()
        }

    tensors = {
        "token_embd": matrix(shape.vocabulary, width, width**0.5),
        "output_norm": norm(),
        "output": matrix(shape.vocabulary, width, LOGIT_SPREAD),
    }
    # A logit of zero is far below the best, so the model never ends its answer.
    tensors["output"][len(CHARACTERS) :] = 0
    for layer in range(shape.layers):
        block = {
            "attn_norm": norm(),
            "attn_q": matrix(width, width, SCORE_SPREAD),
            "attn_k": matrix(kv_width, width),
            "attn_v": matrix(kv_width, width),
            "attn_output": matrix(width, width, ATTENTION_GAIN),
            "ffn_norm": norm(),
            **feed_forward(),
        }
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in block.items()}
    return {f"{name}.weight": tensor for name, tensor in tensors.items()}


def add_tokenizer(writer: gguf.GGUFWriter) -> None:
    unknown, begin, end = range(len(CHARACTERS), len(CHARACTERS) + len(SPECIAL))
    special_types = [gguf.TokenType.UNKNOWN, gguf.TokenType.CONTROL, gguf.TokenType.CONTROL]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(CHARACTERS + SPECIAL)
    writer.add_token_scores([0.0] * len(CHARACTERS + SPECIAL))
    writer.add_token_types([gguf.TokenType.NORMAL] * len(CHARACTERS) + special_types)
    writer.add_unk_token_id(unknown)
    writer.add_bos_token_id(begin)
    writer.add_eos_token_id(end)
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)


def write_model(path: Path, head_size: int, experts: int = 0) -> None:
    shape = replace(shape_for(head_size), experts=experts, experts_used=experts // 2)
    write_llama(path, shape, weights(shape, seed=head_size), add_tokenizer)


def model_name(kind: str, head_size: int) -> str:
    return f"seeded-{head_size}-{kind.lower()}"


def prompt(tokens: int) -> str:
    indexes = np.random.RandomState(tokens).choice(len(CHARACTERS), tokens, replace=False)
    return "".join(CHARACTERS[index] for index in indexes)
