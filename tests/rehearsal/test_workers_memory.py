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
