"""Fetches SmolLM2-135M-Instruct from Hugging Face, and converts it to GGUF.

Ollama can import the safetensors itself, but it does not recognise this model's way of splitting
text, and substitutes another.
"""

import json
import os
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from huggingface_hub import snapshot_download

from tools.ollama.llama import Shape, Tensor, write_llama
from tools.project import HarnessError, cache_dir, progress

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


def chat_prompt(question: str) -> str:
    """What the model's chat template makes of one question."""
    return (
        f"<|im_start|>system\n{SYSTEM}<|im_end|>\n"
        f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    )


def read_shape(folder: Path) -> Shape:
    config = json.loads((folder / "config.json").read_bytes())
    return Shape(
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        feed_forward=config["intermediate_size"],
        heads=config["num_attention_heads"],
        kv_heads=config["num_key_value_heads"],
        vocabulary=config["vocab_size"],
        context=config["max_position_embeddings"],
        rope_base=config["rope_theta"],
        epsilon=config["rms_norm_eps"],
    )


def interleave_halves(rows: Tensor, head_size: int) -> Tensor:
    """Hugging Face rotates a head's row i with row i + head_size / 2; ggml rotates neighbours."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def read_tensors(folder: Path, shape: Shape) -> dict[str, Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    tensors = {}
    with SafetensorsLocal(folder / "model.safetensors") as stored:
        for stored_name, entry in stored.items():
            name = names.get_name(stored_name, try_suffixes=[".weight"])
            if name is None or entry.dtype != "BF16":
                raise HarnessError(f"{REPOSITORY} has changed: {stored_name} is {entry.dtype}")
            values = gguf.dequantize(entry.mmap_bytes(), gguf.GGMLQuantizationType.BF16)
            tensor = np.asarray(values, np.float32).reshape(entry.shape)
            rotated = name.endswith(("attn_q.weight", "attn_k.weight"))
            tensors[name] = interleave_halves(tensor, shape.head_size) if rotated else tensor
    return tensors


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def fetch_gguf() -> Path:
    path = cache_dir() / "models" / "smollm2-135m-instruct-f16.gguf"
    if path.exists():
        return path
    progress(f"downloading {REPOSITORY} (270 MB)")
    try:
        snapshot = snapshot_download(
            REPOSITORY, cache_dir=cache_dir() / "huggingface", allow_patterns=FILES
        )
        folder = Path(snapshot)
        progress(f"converting it to {path}")
        shape = read_shape(folder)
        tensors = read_tensors(folder, shape)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        try:
            write_llama(partial, shape, tensors, lambda writer: add_tokenizer(writer, folder))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(
            f"cannot fetch {REPOSITORY}: {error}\n"
            "Check the disk and the network, or name a mirror of huggingface.co in HF_ENDPOINT."
        ) from error
    return path
