"""Packs llama.cpp, a seeded model with the CPU's numbers for it, and a larger model for speed."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from tools.gpu_check import fatbins, libraries
from tools.llamacpp.programs import LlamaCpp
from tools.ollama import seeded
from tools.ollama.llama import Shape, write_llama

PROGRAMS = ("llama-perplexity", "llama-bench")
LIKE_LLAMA_1B = Shape(
    layers=16,
    width=2048,
    feed_forward=8192,
    heads=32,
    kv_heads=8,
    vocabulary=128256,
    context=4096,
    rope_base=500000,
    epsilon=1e-5,
)


def copy_with_libraries(binary: Path, target: Path, prefix: Path, lib: Path) -> None:
    shutil.copy(binary, target)
    for name in libraries.needed(binary):
        # The runtime is in the folder already.
        is_elsewhere = libraries.FROM_THE_HOST.match(name) or name.startswith("libcudart.")
        if not is_elsewhere and not (lib / name).exists():
            copy_with_libraries(prefix / "lib" / name, lib / name, prefix, lib)


def pack_programs(prefix: Path, tree: Path, machine_code: bool) -> None:
    (tree / "bin").mkdir()
    libraries.write_without_network(
        prefix / "bin/llama-perplexity", "curl_", tree / "lib/libcurl.so.4"
    )
    for name in PROGRAMS:
        copy_with_libraries(prefix / "bin" / name, tree / "bin" / name, prefix, tree / "lib")
    libraries.strip(libraries.binaries_in(tree))
    fatbins.slim(tree / "lib/libggml-cuda.so.0", machine_code)


def pack_seeded_model(llama: LlamaCpp, tree: Path) -> None:
    source, text = tree / "f16.gguf", tree / "text"
    seeded.write_model(source, head_size=64)
    text.write_text(seeded.prompt(256), encoding="utf-8")
    model = llama.quantize(source, "Q8_0").rename(tree / "seeded.gguf")
    llama.reference(model, text, flash=True)[0].rename(tree / "cpu.logits")
    source.unlink()


def tensor_shapes(shape: Shape) -> dict[str, tuple[int, ...]]:
    width, kv_width = shape.width, shape.kv_heads * shape.head_size
    block = {
        **dict.fromkeys(("attn_norm", "ffn_norm"), (width,)),
        **dict.fromkeys(("attn_q", "attn_output"), (width, width)),
        **dict.fromkeys(("attn_k", "attn_v"), (kv_width, width)),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (shape.feed_forward, width)),
        "ffn_down": (width, shape.feed_forward),
    }
    shapes = {f"blk.{n}.{name}": each for n in range(shape.layers) for name, each in block.items()}
    return {"token_embd": (shape.vocabulary, width), "output_norm": (width,), **shapes}


class Zeros(np.ndarray[Any, Any]):
    """They are written as a hole in the file, which takes no room."""

    def tofile(self, fid: Any, sep: str = "", format: str = "") -> None:
        fid.truncate(fid.seek(self.nbytes, os.SEEK_CUR))


def write_zero_model(path: Path, shape: Shape) -> None:
    """In Q8_0, with no tokenizer."""

    def add_contents(writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("none")
        for name, lengths in tensor_shapes(shape).items():
            kind = gguf.GGMLQuantizationType["Q8_0" if len(lengths) > 1 else "F32"]
            zeros = np.zeros(gguf.quant_shape_to_byte_shape(lengths, kind), np.uint8)
            writer.add_tensor(f"{name}.weight", zeros.view(Zeros), raw_dtype=kind)

    write_llama(path, shape, {}, add_contents)


def pack(
    prefix: Path, folder: Path, machine_code: bool = True, large: Shape = LIKE_LLAMA_1B
) -> None:
    """Takes llama.cpp from a conda prefix."""
    with tempfile.TemporaryDirectory(dir=folder) as work:
        tree = Path(work)
        pack_programs(prefix, tree, machine_code)
        pack_seeded_model(LlamaCpp(prefix / "bin"), tree)
        write_zero_model(tree / "large.gguf", large)
        archive = ["--create", "--gzip", "--sparse", "--file", folder.absolute() / "ggml.tar.gz"]
        subprocess.run(["tar", *map(str, archive), "."], cwd=tree, check=True)
