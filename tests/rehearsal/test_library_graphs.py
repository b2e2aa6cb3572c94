"""NVIDIA's cuBLAS does things during a capture that a program's own calls cannot."""

import sys

import pytest

from tools import rehearsal

# With no workspace, the triangular product allocates its scratch memory in the graph.
PROGRAM = """
from ctypes import *
runtime, blas = CDLL("libcudart.so.13"), CDLL("libcublas.so.13")
a, x, word, stream, handle, graph, executable = (c_void_p() for _ in range(7))
def must(status):
    assert not status, status
for memory in a, x, word:
    must(runtime.cudaMalloc(byref(memory), c_size_t(4 << 20)))
must(runtime.cudaStreamCreate(byref(stream)))
must(blas.cublasCreate_v2(byref(handle)))
must(blas.cublasSetStream_v2(handle, stream))
given, found, seen = c_int(), c_int(), []
look = CFUNCTYPE(None, c_void_p)(lambda _: seen.append(found.value))
must(runtime.cudaStreamBeginCapture(stream, 2))
must(runtime.cudaMemcpyAsync(word, byref(given), c_size_t(4), 1, stream))
must(blas.cublasDtrmv_v2(handle, 0, 0, 0, 600, a, 600, x, 1))
must(runtime.cudaMemcpyAsync(byref(found), word, c_size_t(4), 2, stream))
must(runtime.cudaLaunchHostFunc(stream, look, None))
must(runtime.cudaStreamEndCapture(stream, byref(graph)))
must(runtime.cudaGraphInstantiate(byref(executable), graph, c_uint64(0)))
for given.value in 5, 6:
    must(runtime.cudaGraphLaunch(executable, stream))
    must(runtime.cudaStreamSynchronize(stream))
print(*seen)
"""


def test_a_graph_in_which_a_library_allocates_can_also_wait_for_the_program():
    result = rehearsal.run([sys.executable, "-S", "-c", PROGRAM], native=False)
    assert (result.status, result.stdout.split()) == (0, ["5", "6"]), result.stderr


# For its first such product in a stream, cuBLAS makes a call that a global capture forbids.
BESIDE_A_CAPTURE = """
from ctypes import *
runtime, blas = CDLL("libcudart.so.13"), CDLL("libcublas.so.13")
memory, captured, other, handle, graph = (c_void_p() for _ in range(5))
assert not runtime.cudaMalloc(byref(memory), c_size_t(4096))
for stream in captured, other:
    assert not runtime.cudaStreamCreateWithFlags(byref(stream), 1)
assert not blas.cublasCreate_v2(byref(handle)) and not blas.cublasSetStream_v2(handle, other)
one, matrix = (c_float * 2)(1, 1), (memory, 1, c_longlong(1))
for _ in range(2):
    assert not runtime.cudaStreamBeginCapture(captured, 0)
    assert not blas.cublasCgemmStridedBatched(
        handle, 0, 0, 1, 1, 1, one, *matrix, *matrix, one, *matrix, 1
    )
    print(runtime.cudaStreamEndCapture(captured, byref(graph)))
"""


@pytest.mark.parametrize(("native", "statuses"), [(True, ["901", "0"]), (False, ["0", "0"])])
def test_a_library_that_sets_itself_up_spoils_a_capture_only_natively(native, statuses):
    result = rehearsal.run([sys.executable, "-S", "-c", BESIDE_A_CAPTURE], native=native)
    assert (result.status, result.stdout.split()) == (0, statuses), result.stderr
