"""Installs the builds of PyTorch that are tested, and runs the programs that test them."""

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tools import conda, ptx_only, vgpu
from tools.project import ROOT, HarnessError, cache_dir, cache_entry, progress, run_main

PROGRAMS = ROOT / "tests/torch/programs"
# conda-forge's build has PTX, for this capability alone, so the software device can run it.
CONDA_NAME, CONDA_BUILD = "torch-conda-2.10.0", "pytorch=2.10.0=cuda129*"
CAPABILITY = {"VGPU_SOFTWARE_CAPABILITY": "12.0"}
# The first comes with the same libraries as the build has.
WHEELS = ("2.11.0", "2.16.0")
FOR_TESTS = ("expecttest==0.3.0", "hypothesis==6.179.0", "scipy==1.18.1", "transformers==5.27.1")
LANGUAGE_MODEL = "distilbert/distilgpt2"


def install_into(prefix: Path, packages: Sequence[str]) -> None:
    stamp, wanted = prefix / "pip.done", " ".join(packages)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    progress(f"installing {wanted} into {prefix}")
    command = [f"{prefix}/bin/python", "-m", "pip", "install", "--disable-pip-version-check"]
    if status := subprocess.call([*command, *packages], stdout=sys.stderr):
        raise HarnessError(f"pip ended with status {status}")
    stamp.write_text(wanted)


@functools.cache
def conda_python() -> Path:
    prefix = conda.cached(CONDA_NAME, [CONDA_BUILD, "pip"], cuda="12.9")
    with cache_entry(CONDA_NAME):
        install_into(prefix, FOR_TESTS)
    return prefix / "bin/python"


@functools.cache
def wheel_python(version: str = WHEELS[0]) -> Path:
    """What "pip install torch" gives. Its kernels are machine code alone."""
    with cache_entry(f"torch-pypi-{version}") as prefix:
        if not (prefix / "pip.done").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        install_into(prefix, [f"torch=={version}", "numpy"])
    return prefix / "bin/python"


@functools.cache
def language_model() -> Path:
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    folder = cache_dir() / "models/distilgpt2"
    snapshot_download(LANGUAGE_MODEL, allow_patterns=files, local_dir=folder)
    return folder


def on_software(
    program: str,
    *arguments: str | Path,
    launcher: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    seconds: float = 1800,
) -> subprocess.CompletedProcess[str]:
    """Runs one of PROGRAMS with conda-forge's build, by default on a device of its own."""
    before = launcher or vgpu.run_with(backend="software")
    as_ptx = ptx_only.environment(conda_python().parents[1])
    return subprocess.run(
        [*before, conda_python(), PROGRAMS / program, *arguments],
        env={**os.environ, **CAPABILITY, **as_ptx, **(environment or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
    )


def reports(output: str) -> dict[str, dict[str, Any]]:
    """The lines of JSON that a program printed, by their names."""
    lines = (json.loads(line) for line in output.splitlines() if line.startswith('{"name"'))
    return {line["name"]: line for line in lines}


def main() -> int:
    conda_python()
    for version in WHEELS:
        wheel_python(version)
    language_model()
    return 0


if __name__ == "__main__":
    run_main("setup", main)
