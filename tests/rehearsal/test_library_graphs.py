"""NVIDIA's cuBLAS puts nodes in a graph that a program's own capture cannot."""

import sys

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
