"""What the host's library lacks fails by name, and nothing else does."""

import json
import sys

from tests.discovery.support import host_with, library, run
from tools import vgpu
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
