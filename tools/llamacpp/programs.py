"""Drives llama-quantize and llama-perplexity, and reads their logs."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import vgpu
from tools.project import HarnessError

TIMEOUT_SECONDS = 600
# llama.cpp scores the second half of each context.
CONTEXT = 64


@dataclass(frozen=True)
class Run:
    log: str

    @property
    def divergence(self) -> float:
        """The mean KL divergence, from the last of the running means."""
        rows = re.findall(r"^ *\d+ .*±.*±.*±.*%", self.log, re.MULTILINE)
        if not rows:
            raise HarnessError(f"llama.cpp printed no KL divergence:\n{self.log[-2000:]}")
        return float(rows[-1].replace("±", " ").split()[5])

    def holders(self, kind: str) -> set[str]:
        """Who holds the "model", "KV" or "compute" buffers: CUDA0, CUDA_Host, CPU and so on."""
        return set(re.findall(rf"(\w+) {kind} buffer size", self.log))

    @property
    def is_all_on_cpu(self) -> bool:
        holders = self.holders("model") | self.holders("KV") | self.holders("compute")
        return bool(holders) and all(holder.startswith("CPU") for holder in holders)

    @property
    def is_all_on_gpu(self) -> bool:
        """A graph is split wherever an operation falls to another device."""
        return (
            self.holders("model") == self.holders("KV") == {"CUDA0"}
            and re.search(r"offloaded (\d+)/\1 layers to GPU", self.log) is not None
            and re.search(r"(graph|,) splits = 1( / 1)?(,|$)", self.log, re.MULTILINE) is not None
        )

    @property
    def has_flash_attention(self) -> bool:
        return re.search(r"flash_attn += enabled", self.log) is not None


def without_gpu() -> list[str]:
    """The programs need CUDA libraries to start, so they get vgpu's, with no device."""
    return [*vgpu.run_with(backend="null"), "env", "CUDA_VISIBLE_DEVICES=-1"]


@dataclass(frozen=True)
class LlamaCpp:
    folder: Path
    settings: Sequence[str] = ()
    """NAME=VALUE, for the programs alone."""

    def command(self, launcher: Sequence[str], name: str, *arguments: object) -> list[str]:
        return [*launcher, "env", *self.settings, str(self.folder / name), *map(str, arguments)]

    def run(self, launcher: Sequence[str], name: str, *arguments: object) -> Run:
        result = subprocess.run(
            self.command(launcher, name, *arguments),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        if result.returncode:
            raise HarnessError(
                f"{name} ended with status {result.returncode}:\n{result.stdout[-4000:]}"
            )
        return Run(result.stdout)

    def run_on_cpu(self, name: str, *arguments: object) -> Run:
        return self.run(without_gpu(), name, *arguments)

    def quantize(self, source: Path, kind: str, *options: str) -> Path:
        """The embeddings stay in F16: llama.cpp's GPU code cannot look up rows of most types."""
        target = source.with_suffix(f".{kind}.gguf")
        self.run_on_cpu(
            "llama-quantize", "--token-embedding-type", "f16", *options, source, target, kind
        )
        return target

    def reference(self, model: Path, text: Path, flash: bool, chunks: int = 1) -> tuple[Path, Run]:
        """The CPU's logits, in a file."""
        logits = model.with_suffix(f".{'flash' if flash else 'plain'}-{chunks}.logits")
        options = [*common_options(model, logits, flash), "--file", text, "--chunks", chunks]
        return logits, self.run_on_cpu("llama-perplexity", *options)

    def compare(
        self, launcher: Sequence[str], model: Path, logits: Path, flash: bool, batch: int = CONTEXT
    ) -> Run:
        """Runs all it can on the GPU, the embeddings too, with this many tokens at a time."""
        options = [*common_options(model, logits, flash), "--kl-divergence", "--ubatch-size", batch]
        options += ["--gpu-layers", 999, "--override-tensor", "token_embd=CUDA0"]
        return self.run(launcher, "llama-perplexity", *options)


def common_options(model: Path, logits: Path, flash: bool) -> list[object]:
    return [
        *("--model", model, "--kl-divergence-base", logits),
        *("--ctx-size", CONTEXT, "--batch-size", CONTEXT, "--threads", 1),
        *("--flash-attn", "on" if flash else "off", "--fit", "off", "--no-warmup"),
    ]
