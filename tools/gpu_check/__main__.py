"""Packs build/gpu-check."""

import shutil

from tools import conda
from tools.gpu_check import folder, ggml
from tools.llamacpp import install
from tools.project import build_dir, progress, run_main


def main() -> int:
    path = build_dir() / "gpu-check"
    folder.pack(build_dir(), path)
    if any(map(shutil.which, conda.CLIENTS)):
        ggml.pack(conda.cached(install.NAME, install.PACKAGES, install.ALONE), path)
    else:
        progress(f"ggml is left out: it comes from conda-forge. Install one of {conda.CLIENTS}.")
    size = folder.require_size(path) / folder.MIB
    print(f"{path} is ready ({size:.1f} MiB). Copy it to the GPU host, and start ./run.")
    return 0


if __name__ == "__main__":
    run_main("gpu-check", main)
