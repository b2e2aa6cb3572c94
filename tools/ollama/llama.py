"""Writes a Llama model as an F16 GGUF file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    vocabulary: int
    context: int
    rope_base: float
    epsilon: float
    experts: int = 0
    """How many feed-forwards each layer chooses from. A dense model has none to choose."""
    experts_used: int = 0

    @property
    def head_size(self) -> int:
        return self.width // self.heads


def write_llama(
    path: Path,
    shape: Shape,
    tensors: Mapping[str, Tensor],
    add_tokenizer: Callable[[gguf.GGUFWriter], None],
) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(shape.context)
    writer.add_rope_dimension_count(shape.head_size)
    writer.add_rope_freq_base(shape.rope_base)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.experts_used)
    add_tokenizer(writer)
    for name, tensor in tensors.items():
        # ggml wants the norms' weights in F32, and llama.cpp keeps the experts' router so.
        is_exact = tensor.ndim == 1 or "ffn_gate_inp" in name
        writer.add_tensor(name, tensor.astype(np.float32 if is_exact else np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
