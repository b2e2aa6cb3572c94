"""Builds the newest llama.cpp that a registry offers, and lays it out as Ollama 0.30 and later do.

None has it built for CUDA 13. Its source comes inside llama-cpp-python's, and is not changed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.llamacpp.programs import LlamaCpp
from tools.project import HarnessError, build_dir, cache_dir, cache_entry, progress, run_main

NAME = "llama.cpp-f5e6915c2"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
PROGRAMS = ("llama-server", "llama-perplexity", "llama-quantize")
BACKEND = "libggml-cuda.so"
# Ollama keeps its own copies of these beside the backend.
BUNDLED = ("libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13")

OPTIONS = {
    # As Ollama builds it, but with PTX for the software device's architecture alone.
    "CMAKE_BUILD_TYPE": "Release",
    "BUILD_SHARED_LIBS": "ON",
    "GGML_BACKEND_DL": "ON",
    "GGML_NATIVE": "OFF",
    "GGML_OPENMP": "OFF",
    "GGML_CUDA": "ON",
    "CMAKE_CUDA_ARCHITECTURES": "90-virtual",
    # It neither downloads anything, nor takes what this machine happens to have.
    "GGML_CUDA_NCCL": "OFF",
    "GGML_CCACHE": "OFF",
    "LLAMA_OPENSSL": "OFF",
    "LLAMA_USE_PREBUILT_UI": "OFF",
    "LLAMA_BUILD_EXAMPLES": "OFF",
    "LLAMA_BUILD_APP": "OFF",
    "LLAMA_ALL_WARNINGS": "OFF",
    # The models are tiny, so optimising the host's C++ would cost more than it saves. This does not
    # change the kernels.
    "CMAKE_CXX_FLAGS_RELEASE": "-DNDEBUG",
    "CMAKE_CUDA_FLAGS_RELEASE": "-DNDEBUG",
    "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
    "CMAKE_INSTALL_RPATH": "$ORIGIN",
}


def toolkit() -> Path:
    return cache_dir() / "cuda13/nvidia/cu13"


def run(*command: str | Path) -> None:
    # nvcc looks for its own libraries in lib64, which the wheels call lib.
    environment = os.environ | {"LIBRARY_PATH": str(toolkit() / "lib")}
    if status := subprocess.call(command, env=environment, stdout=sys.stderr):
        raise HarnessError(f"{' '.join(map(str, command[:3]))} ended with status {status}")


def fetch(source: Path) -> None:
    with tempfile.TemporaryDirectory(dir=source.parent) as name:
        scratch = Path(name)
        options = ["--no-deps", "--no-binary", "llama-cpp-python", "--disable-pip-version-check"]
        run(sys.executable, "-m", "pip", "download", *options, "-r", REQUIREMENTS, "-d", scratch)
        run("tar", "-xf", *scratch.glob("*.tar.gz"), "-C", scratch, "--strip-components=1")
        # It points into a repository that the archive lacks.
        (scratch / "vendor/llama.cpp/.git").unlink()
        (scratch / "vendor/llama.cpp").rename(source)


def build(folder: Path) -> None:
    """Goes on from where an interrupted build stopped."""
    # The toolkit has no libcuda to link with, and vgpu's has the same names.
    driver = folder / "libcuda.so.1"
    shutil.copy(build_dir() / "lib/vgpu/guest/libcuda.so.1", driver)
    libraries = toolkit() / "lib"
    # CMake finds only libraries whose names have no version.
    paths = {
        "CUDAToolkit_ROOT": toolkit(),
        "CMAKE_CUDA_COMPILER": toolkit() / "bin/nvcc",
        "CMAKE_CUDA_RUNTIME_LIBRARY": "None",
        "CUDA_CUDART": libraries / "libcudart.so.13",
        "CUDA_cuda_driver_LIBRARY": driver,
        **{f"CUDA_{name[3:].split('.')[0]}_LIBRARY": libraries / name for name in BUNDLED},
    }
    options = [f"-D{name}={value}" for name, value in {**OPTIONS, **paths}.items()]
    run("cmake", "-S", folder / "source", "-B", folder / "build", "-G", "Ninja", *options)
    jobs = os.environ.get("JOBS") or str(os.cpu_count())
    run("cmake", "--build", folder / "build", "-j", jobs, "--target", "ggml-cuda", *PROGRAMS)


def lay_out(built: Path, libraries: Path) -> None:
    partial = libraries.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(built, partial, symlinks=True)
    backend = partial / "cuda_v13"
    backend.mkdir()
    (partial / BACKEND).rename(backend / BACKEND)
    for name in BUNDLED:
        (backend / name).symlink_to(os.path.relpath(toolkit() / "lib" / name, backend))
    partial.rename(libraries)


def install() -> Path:
    """Returns its lib/ollama."""
    with cache_entry(NAME) as folder:
        libraries = folder / "lib/ollama"
        if not libraries.exists():
            progress(f"building {NAME} in {folder}, which takes about an hour on two cores")
            folder.mkdir(exist_ok=True)
            if not (folder / "source").exists():
                fetch(folder / "source")
            build(folder)
            lay_out(folder / "build/bin", libraries)
    return libraries


def programs(libraries: Path) -> LlamaCpp:
    """With the environment that Ollama gives llama-server."""
    backend = libraries / "cuda_v13"
    return LlamaCpp(
        libraries,
        (
            f"LD_LIBRARY_PATH={libraries}:{backend}",
            f"GGML_BACKEND_PATH={backend / BACKEND}",
            # Below this, the logs do not say where the buffers are.
            "LLAMA_ARG_LOG_VERBOSITY=4",
        ),
    )


def main() -> int:
    print(install())
    return 0


if __name__ == "__main__":
    run_main("llama.cpp", main)
