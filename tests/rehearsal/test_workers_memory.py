"""What NVIDIA's libraries leave on the device holds nothing of the worker's own memory."""

import sys

import pytest

from tests.links.rig import run
from tests.rehearsal.test_sandbox import host  # noqa: F401
from tools import vgpu

PRELUDE = """
from ctypes import *
runtime, blas = CDLL("libcudart.so.13"), CDLL("libcublas.so.13")
memory, stream, handle = (c_void_p() for _ in range(3))
def must(status):
    assert not status, status
def captured(work):
    graph, executable = c_void_p(), c_void_p()
    must(runtime.cudaStreamBeginCapture(stream, 2))
    must(work())
    must(runtime.cudaStreamEndCapture(stream, byref(graph)))
    must(runtime.cudaGraphInstantiate(byref(executable), graph, c_uint64(0)))
    must(runtime.cudaGraphDestroy(graph))
    return executable
def read(count):
    words = (c_uint32 * count)()
    must(runtime.cudaMemcpy(words, memory, c_size_t(4 * count), 2))
    return list(words)
must(runtime.cudaMalloc(byref(memory), c_size_t(32 << 20)))
must(runtime.cudaMemset(memory, 1, c_size_t(64)))
must(runtime.cudaStreamCreate(byref(stream)))
must(blas.cublasCreate_v2(byref(handle)))
must(blas.cublasSetStream_v2(handle, stream))
"""
CAPTURE_INVALIDATED = 901
# The heap then holds a pattern wherever it is not in use, or not yet written.
MARKED_HEAP = "GLIBC_TUNABLES=glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"


@pytest.fixture
def words_from(host):  # noqa: F811
    host.rehearse()
    host.launcher += ["env", MARKED_HEAP]
    host.daemon("--sandbox-without", "environment")

    def words(program):
        command = sys.executable, "-S", "-c", PRELUDE + program
        result = run(*vgpu.run_with(server=host.local), *command)
        assert result.returncode == 0, result.stderr
        return [int(word) for word in result.stdout.split()]

    return words


def test_a_captured_empty_sum_is_zero_after_its_handle_is_gone(words_from):
    program = """
must(blas.cublasSetPointerMode_v2(handle, 1))
executable = captured(lambda: blas.cublasZdotc_v2(handle, 0, memory, 1, memory, 1, memory))
must(blas.cublasDestroy_v2(handle))
must(runtime.cudaGraphLaunch(executable, stream))
print(*read(4))
"""
    assert words_from(program) == [0] * 4


def test_a_captured_rank_update_pads_its_scalars_with_zeros_after_its_handle_is_gone(words_from):
    program = """
must(blas.cublasSetWorkspace_v2(handle, memory, c_size_t(16 << 20)))
must(blas.cublasSetPointerMode_v2(handle, 1))
ones = c_void_p(memory.value + (16 << 20))
must(runtime.cudaMemset(ones, 1, c_size_t(4096)))
operands = ones, ones, 8, ones, ones, 8
executable = captured(lambda: blas.cublasZherk_v2(handle, 0, 2, 8, 8, *operands))
must(blas.cublasDestroy_v2(handle))
must(runtime.cudaGraphLaunch(executable, stream))
print(*read(8))
"""
    assert words_from(program) == [0x01010101, 0x01010101, 0, 0] * 2


def test_a_captured_long_norm_starts_from_zeros_after_its_handle_is_gone(words_from):
    program = """
must(blas.cublasSetWorkspace_v2(handle, memory, c_size_t(16 << 20)))
must(blas.cublasSetPointerMode_v2(handle, 1))
x = c_void_p(memory.value + (16 << 20))
executable = captured(lambda: blas.cublasDnrm2_v2_64(handle, c_int64(1 << 33), x, c_int64(1), x))
must(blas.cublasDestroy_v2(handle))
must(runtime.cudaGraphLaunch(executable, stream))
print(*read(98))
"""
    assert words_from(program) == [0] * 98


def test_a_capture_fails_if_it_would_download_to_the_workers_stack(words_from):
    """cuBLAS fetches the arrays of pointers, and gives up when it comes to one that is NULL."""
    program = """
one, conjugate = (c_double * 2)(1), 3
must(runtime.cudaStreamBeginCapture(stream, 2))
assert blas.cublasZgemvBatched(handle, conjugate, 4, 4, one, memory, 4, memory, -1, one, None, 1, 3)
print(runtime.cudaStreamEndCapture(stream, byref(c_void_p())), runtime.cudaDeviceSynchronize())
"""
    assert words_from(program) == [CAPTURE_INVALIDATED, 0]


def test_a_capture_fails_if_it_would_upload_from_the_workers_stack(words_from):
    """Only the emulated product does, to store its count of mantissa bits."""
    program = """
fixed_point, eager, fixed = 8, 2, 1
must(blas.cublasSetMathMode(handle, fixed_point))
must(blas.cublasSetEmulationStrategy(handle, eager))
must(blas.cublasSetFixedPointEmulationMantissaControl(handle, fixed))
for product, one in (blas.cublasDgemm_v2, c_double(1)), (blas.cublasSgemm_v2, c_float(1)):
    must(runtime.cudaStreamBeginCapture(stream, 2))
    operands = byref(one), memory, 32, memory, 32, byref(one), memory, 32
    must(product(handle, 0, 0, 32, 32, 32, *operands))
    print(runtime.cudaStreamEndCapture(stream, byref(c_void_p())))
"""
    assert words_from(program) == [CAPTURE_INVALIDATED, 0]


def test_a_grouped_product_leaves_only_its_arguments_in_the_workspace(words_from):
    program = """
must(blas.cublasSetWorkspace_v2(handle, memory, c_size_t(32 << 20)))
plain, sizes, ones = (c_int * 3)(), (c_int * 3)(8, 9, 10), (c_int * 3)(1, 1, 1)
halves, operand = (c_float * 3)(.5, .5, .5), (memory, sizes)
must(blas.cublasSgemmGroupedBatched(handle, plain, plain, sizes, sizes, sizes, halves,
                                    *operand, *operand, halves, *operand, 3, ones))
print(*read(52))
"""
    assert set(words_from(program)) == {0, 1, 8, 9, 10, 0x3F000000}


def test_a_captured_grouped_product_keeps_its_arguments_after_its_handle_is_gone(words_from):
    program = """
must(blas.cublasSetWorkspace_v2(handle, memory, c_size_t(32 << 20)))
plain, size, one, half = (c_int * 1)(), (c_int * 1)(8), (c_int * 1)(1), (c_float * 1)(.5)
operands = half, memory, size, memory, size, half, memory, size
shape = plain, plain, size, size, size
executable = captured(lambda: blas.cublasSgemmGroupedBatched(handle, *shape, *operands, 1, one))
must(blas.cublasDestroy_v2(handle))
must(runtime.cudaGraphLaunch(executable, stream))
print(*read(28))
"""
    assert set(words_from(program)) == {0, 1, 8, 0x3F000000}
