"""Calls cuDNN's graph API for a convolution of one pixel: convolution.py STEP...

Each step prints one line. In a trace, cuDriverGetVersion marks where a step starts.
"""

import ctypes
import struct
import sys
from ctypes import byref, c_float, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache

cuda = ctypes.CDLL("libcuda.so.1")
dnn = ctypes.CDLL("libcudnn.so.9")

# The kinds of descriptor, and the types of attribute.
POINTWISE, CONVOLUTION, ENGINE, CONFIGURATION, PLAN = 0, 1, 2, 3, 5
FORWARD, APPLY, GRAPH, PACK, TENSOR, PAGED_LOAD = 10, 13, 15, 16, 17, 35
HANDLE, DATA_TYPE, BOOLEAN, INT64, POINTER, MODE, POINTWISE_MODE, PART = 0, 1, 2, 3, 6, 7, 14, 15
HEURISTICS, ATTENTION, HEURISTICS_MODE, REORDERING, CHAR = 4, 41, 8, 20, 24
SIZE, MULTIPLY = 2 << 20, 1
handle, memory = c_void_p(), c_uint64()


class Refused(Exception):
    pass


def must(status):
    if status:
        raise Refused(status)


def make(kind, *attributes):
    made = c_void_p()
    must(dnn.cudnnBackendCreateDescriptor(kind, byref(made)))
    for name, value_type, *values in attributes:
        array = (c_int64 * len(values))(*values)
        must(dnn.cudnnBackendSetAttribute(made, name, value_type, c_int64(len(values)), array))
    must(dnn.cudnnBackendFinalize(made))
    return made.value


def tensor(uid, *more, channels=2, rows=1, stride=2):
    shape = (902, INT64, rows, channels, 1, 1), (903, INT64, stride, 1, 1, 1)
    return make(TENSOR, (900, INT64, 4), (901, DATA_TYPE, 0), (906, INT64, uid), *shape, *more)


def scalar(uid, channels=1):
    return tensor(uid, (908, BOOLEAN, 1), channels=channels)


def forward(x, y):
    ones = [(name, INT64, 1, 1) for name in (102, 103)]
    zeros = [(name, INT64, 0, 0) for name in (104, 105)]
    how = make(CONVOLUTION, (100, DATA_TYPE, 0), (101, MODE, 1), (106, INT64, 2), *ones, *zeros)
    parts = how, tensor(2, rows=2), x, y
    return make(FORWARD, *((702 + i, PART, part) for i, part in enumerate(parts)))


@cache
def plan():
    """Scales the convolution by a number from the host."""
    virtual = tensor(4, (907, BOOLEAN, 1))
    how = make(POINTWISE, (0, POINTWISE_MODE, MULTIPLY), (1, DATA_TYPE, 0))
    parts = how, virtual, scalar(5), tensor(3)
    scaling = make(APPLY, *((750 + i, PART, part) for i, part in enumerate(parts)))
    operations = forward(tensor(1), virtual), scaling
    graph = make(GRAPH, (801, PART, *operations), (800, HANDLE, handle.value))
    engine = make(ENGINE, (1300, PART, graph), (1301, INT64, 0))
    return make(PLAN, (401, PART, make(CONFIGURATION, (300, PART, engine))))


def run(scale, output=256):
    factor, result = c_float(float(scale)), (c_float * 2)()
    x, w, y = (memory.value + offset for offset in (0, 8, output))
    pack = make(PACK, (1000, INT64, 1, 2, 3, 5), (1001, POINTER, x, w, y, ctypes.addressof(factor)))
    must(dnn.cudnnBackendExecute(handle, c_void_p(plan()), c_void_p(pack)))
    factor.value = 0
    must(cuda.cuCtxSynchronize())
    must(cuda.cuMemcpyDtoH_v2(result, c_uint64(y), c_size_t(8)))
    return list(result)


def suggest_attention():
    """Only NVIDIA's library has it."""
    shape = (901, DATA_TYPE, 2), (902, INT64, 1, 1, 64, 64), (903, INT64, 4096, 4096, 64, 1)
    parts = (make(TENSOR, (900, INT64, 16), (906, INT64, uid), *shape) for uid in range(4))
    attention = make(ATTENTION, *((2800 + i, PART, part) for i, part in enumerate(parts)))
    graph = make(GRAPH, (801, PART, attention), (800, HANDLE, handle.value))
    return bool(make(HEURISTICS, (201, PART, graph), (200, HEURISTICS_MODE, 3)))


STEPS = {
    "attention": suggest_attention,
    "run": run,
    "plan-again": lambda: bool(plan.__wrapped__()),
    "output-at-the-end": lambda: run(1, SIZE - 4),
    "ragged": lambda: tensor(1, (913, PART, tensor(2))),
    "reordered": lambda: tensor(1, (909, REORDERING, 2)),
    "paged": lambda: make(PAGED_LOAD),
    "saved-plan": lambda: make(PLAN, (405, CHAR, 0)),
    "endless": lambda: tensor(1, rows=1 << 30, stride=1 << 40),
    "long-scalar": lambda: scalar(1, channels=3),
    "scalar-as-input": lambda: forward(scalar(1, channels=2), tensor(3)),
    "unknown-mode": lambda: make(POINTWISE, (0, POINTWISE_MODE, 99), (1, DATA_TYPE, 0)),
    "wrong-kind": lambda: make(GRAPH, (801, PART, tensor(1))),
}

must(dnn.cudnnCreate(byref(handle)))
must(cuda.cuMemAlloc_v2(byref(memory), c_size_t(SIZE)))
must(cuda.cuMemcpyHtoD_v2(memory, struct.pack("6f", 1, 2, 3, 4, 5, 6), c_size_t(24)))
for step in sys.argv[1:]:
    step_name, *arguments = step.split("=")
    cuda.cuDriverGetVersion(byref(c_int32()))
    try:
        print(STEPS[step_name](*arguments), flush=True)
    except Refused as refusal:
        print(refusal, flush=True)
