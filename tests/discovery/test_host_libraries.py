"""What the host's library lacks fails by name, and nothing else does."""

import json
import sys

from tests.discovery.support import (
    GUEST,
    ON_SOFTWARE,
    Diagnosis,
    compile_c,
    host_with,
    library,
    run,
)
from tools import catalogue, vgpu
from tools.project import build_dir

OLD_CUBLAS = """
#include <dlfcn.h>
#define PASS_ON(name) long name(long a, long b, long c, long d, long e, long f) { \\
    long (*own)() = dlsym(dlopen("libvgpu-software.so", RTLD_NOW), #name); \\
    return own(a, b, c, d, e, f); }
PASS_ON(cublasCreate_v2) PASS_ON(cublasDestroy_v2) PASS_ON(cublasSetStream_v2)
PASS_ON(cublasSetPointerMode_v2) PASS_ON(cublasSscal_v2) PASS_ON(cublasSasum_v2)
"""
PROGRAM = """
import json
from ctypes import *
blas, runtime = CDLL("libcublas.so.13"), CDLL("libcudart.so.13")
handle, x, total, three = c_void_p(), c_void_p(), c_float(), byref(c_float(3))
runtime.cudaMalloc(byref(x), c_size_t(8))
runtime.cudaMemcpy(x, (c_float * 2)(1, 2), c_size_t(8), 1)
statuses = [
    blas.cublasCreate_v2(byref(handle)),
    blas.cublasSaxpy_v2(handle, 2, three, x, 1, x, 1),
    blas.cublasSaxpy_v2(handle, 2, three, x, 1, x, 1),
    blas.cublasSetAtomicsMode(handle, 1),
    blas.cublasSscal_v2(handle, 2, three, x, 1),
    blas.cublasSasum_v2(handle, 2, x, 1, byref(total)),
    blas.cublasDestroy_v2(handle),
    runtime.cudaDeviceSynchronize(),
]
print(json.dumps([statuses, total.value]))
"""
NOT_SUPPORTED = 15


def test_a_missing_function_fails_alone_and_is_named_once(tmp_path):
    with host_with(tmp_path, blas=False) as host:
        (tmp_path / "libcublas.so.13").unlink()
        library(tmp_path / "libcublas.so.13", OLD_CUBLAS, f"-Wl,-rpath,{build_dir()}/lib/vgpu/host")
        result = run(vgpu.program("vgpu"), "run", "--server", host, sys.executable, "-c", PROGRAM)
    assert json.loads(result.stdout) == [[0, *[NOT_SUPPORTED] * 3, 0, 0, 0, 0], 9], result.stderr
    assert result.stderr.splitlines() == [
        f"vgpu: the host's cuBLAS has no {name}. Install a newer one there."
        for name in ("cublasSaxpy_v2", "cublasSetAtomicsMode")
    ]


PLANS = """
int cufftPlan1d();
int main() { int plan; return cufftPlan1d(&plan, 8, 0x29, 1); }
"""
SETUP_FAILED = 7


def planner(folder):
    return compile_c(
        folder / "planner", PLANS, GUEST / "libcufft.so.12", f"-Wl,-rpath-link,{GUEST}"
    )


def test_everyone_is_told_how_to_install_a_library_that_the_host_lacks(tmp_path):
    program, command = planner(tmp_path), "sudo apt install libcufft-13-0"
    library(tmp_path / "libcufft.so.12")  # hides any that this machine has
    with host_with(tmp_path) as host:
        result = run(*vgpu.run_with(server=host), program)
        fault = Diagnosis(host, program).fault_in("program")
    [line] = vgpu.messages(result.stderr)
    assert result.returncode == SETUP_FAILED and command in line and "pip install nvidia-" in line
    assert f"{program} calls cuFFT" in fault and command in fault and "cuDNN" not in fault


def test_vgpud_lists_the_libraries_without_loading_them(tmp_path):
    (tmp_path / "libcusolver.so.11").write_text("no loader would take this")
    with host_with(tmp_path):
        log = (tmp_path / "log").read_text()
    assert "cuBLAS (libcublas.so.13)" in log and "cuSOLVER (libcusolver.so.1" in log
    for each in catalogue.described():
        advice = f"found no {each.title}. For programs that use it: sudo apt install "
        assert (f"{each.title} (lib" in log) != (advice + each.packages["apt"] in log)


def test_a_library_from_a_wheel_finds_what_it_needs_in_another(tmp_path):
    """Only its own folder is on the search path."""
    linker = library(tmp_path / "nvidia/nvjitlink/lib/libnvJitLink.so.99")
    beside = "-Wl,-rpath,$ORIGIN/../../nvjitlink/lib"
    fft = library(tmp_path / "nvidia/cufft/lib/libcufft.so.12", "", linker, beside, *ON_SOFTWARE)
    program = planner(tmp_path)
    with host_with(fft.parent) as host:
        result = run(*vgpu.run_with(server=host), program)
        assert result.returncode == 0, result.stderr
        assert f"{program} can use the GPU" in Diagnosis(host, program).said("ok")


def test_a_library_is_reached_through_a_chain_of_links(tmp_path):
    """As Debian's alternatives make, to a file and to the toolkit's folder."""
    library(tmp_path / "cuda-13.0/lib/libcufft.so.12.0", "", *ON_SOFTWARE)
    links = {
        "lib/libcufft.so.12": "../alternatives/cufft",
        "alternatives/cufft": tmp_path / "cuda/lib/libcufft.so.12",
        "cuda": tmp_path / "alternatives/cuda",
        "alternatives/cuda": tmp_path / "cuda-13.0",
        "cuda-13.0/lib/libcufft.so.12": "libcufft.so.12.0",
    }
    for name, target in links.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    with host_with(tmp_path / "lib") as host:
        result = run(*vgpu.run_with(server=host), planner(tmp_path))
    assert result.returncode == 0, result.stderr
