"""Calls cuDNN, and prints what it finds as JSON: dnn_calls.py SCENARIO [ARGUMENT]

In a trace, cuDriverGetVersion marks where a step starts.
"""

import ctypes
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
dnn = ctypes.CDLL("libcudnn.so.9")

FLOAT, DOUBLE, LSTM, PACKED, TRAINING, SOFTMAX, RELAXED = 0, 1, 2, 1, 1, 1, 2
ROOM = 1 << 20


def must(status):
    assert status == 0, status


def made(function, *arguments):
    result = c_void_p()
    must(function(byref(result), *arguments))
    return result


def ints(*values):
    return (c_int * len(values))(*values)


def allocate():
    return made(cuda.cuMemAlloc_v2, c_size_t(ROOM))


def tensor(*sizes):
    result = made(dnn.cudnnCreateTensorDescriptor)
    must(dnn.cudnnSetTensorNdDescriptorEx(result, 0, FLOAT, len(sizes), ints(*sizes)))
    return result


def version_before_a_fork():
    version = dnn.cudnnGetVersion()
    dnn.cudnnGetLastErrorString(ctypes.create_string_buffer(9), c_size_t(9))
    if not os.fork():
        os._exit(dnn.cudnnCreate(byref(c_void_p())) != 0 or dnn.cudnnGetVersion() != version)
    child, active = os.wait()[1], c_int()
    must(cuda.cuInit(0))
    must(cuda.cuDevicePrimaryCtxGetState(0, byref(c_int()), byref(active)))
    return {"major": version // 10000, "child": child, "has context": active.value}


def uneven_batches(batches):
    """Each has lengths, and how many bytes it takes off the reserve. Gives the statuses."""
    handle, network = made(dnn.cudnnCreate), made(dnn.cudnnCreateRNNDescriptor)
    must(dnn.cudnnSetRNNDescriptor_v8(network, 0, LSTM, 0, 0, 0, 0, 0, 0, 2, 2, 2, 1, None, 0))
    data, memory = made(dnn.cudnnCreateRNNDataDescriptor), allocate()
    for lengths, lack in batches:
        cuda.cuDriverGetVersion(byref(c_int()))
        shape = lengths[0], len(lengths), 2
        must(dnn.cudnnSetRNNDataDescriptor(data, FLOAT, PACKED, *shape, ints(*lengths), None))
        reserve, states = c_size_t(), (tensor(1, len(lengths), 2), None, None)
        must(dnn.cudnnGetRNNTempSpaceSizes(handle, network, TRAINING, data, None, byref(reserve)))
        reserve.value -= lack
        operands = *(data, memory) * 2, *states * 2, *(c_size_t(ROOM), memory) * 2, reserve, memory
        yield dnn.cudnnRNNForward(handle, network, TRAINING, None, *operands)
    must(cuda.cuCtxSynchronize())


def captured_loss():
    handle, loss = made(dnn.cudnnCreate), made(dnn.cudnnCreateCTCLossDescriptor)
    stream, memory = made(cuda.cuStreamCreate, 0), allocate()
    must(dnn.cudnnSetStream(handle, stream))
    must(dnn.cudnnSetCTCLossDescriptorEx(loss, FLOAT, SOFTMAX, 0))
    arguments = handle, tensor(2, 1, 2), memory, ints(1), ints(1), ints(2), memory, None, None, 0
    arguments += loss, memory, c_size_t(ROOM)
    plain = dnn.cudnnCTCLoss(*arguments)
    must(cuda.cuStreamBeginCapture_v2(stream, RELAXED))
    captured, graph, nodes = dnn.cudnnCTCLoss(*arguments), c_void_p(), c_size_t(9)
    must(cuda.cuStreamEndCapture(stream, byref(graph)))
    must(cuda.cuGraphGetNodes(graph, None, byref(nodes)))
    return {"plain": plain, "captured": captured, "nodes": nodes.value}


def threads_with_one_handle():
    """Each of these calls is a job, and then a queued call."""
    handle, states = made(dnn.cudnnCreate), allocate()

    def seed(_):
        dropout = made(dnn.cudnnCreateDropoutDescriptor)
        return dnn.cudnnSetDropoutDescriptor(
            dropout, handle, c_float(0), states, c_size_t(ROOM), c_int64(1)
        )

    return [*ThreadPoolExecutor(3).map(seed, range(9)), cuda.cuCtxSynchronize()]


# The kinds of the graph API's descriptors, and the types of their attributes.
POINTWISE, ENGINE, CONFIGURATION, PLAN, APPLY, GRAPH, PACK, TENSOR = 0, 2, 3, 5, 13, 15, 16, 17
HANDLE, DATA_TYPE, INT64, REAL, POINTER, MODE, PART = 0, 1, 3, 5, 6, 14, 15


def node(kind, *attributes):
    result = c_void_p()
    must(dnn.cudnnBackendCreateDescriptor(kind, byref(result)))
    for name, value_type, *values in attributes:
        array = ((c_double if value_type == REAL else c_int64) * len(values))(*values)
        must(dnn.cudnnBackendSetAttribute(result, name, value_type, c_int64(len(values)), array))
    must(dnn.cudnnBackendFinalize(result))
    return result.value


def pointwise(cases):
    """Each has a mode, real settings by their attributes, and inputs by theirs. Gives results."""
    handle = made(dnn.cudnnCreate)
    for mode, settings, inputs, output in cases:
        count = len(inputs[0][1])
        shape = (902, INT64, 1, 1, count), (903, INT64, count, count, 1), (901, DATA_TYPE, DOUBLE)
        reals = [(name, REAL, value) for name, value in settings]
        parts = [(750, PART, node(POINTWISE, (0, MODE, mode), (1, DATA_TYPE, DOUBLE), *reals))]
        addresses = {}
        for name, values in [*inputs, (output, [])]:
            parts.append((name, PART, node(TENSOR, (900, INT64, 8), (906, INT64, name), *shape)))
            array, last = (c_double * count)(*values), allocate()
            must(cuda.cuMemcpyHtoD_v2(last, array, c_size_t(8 * count)))
            addresses[name] = last.value
        graph = node(GRAPH, (801, PART, node(APPLY, *parts)), (800, HANDLE, handle.value))
        engine = node(ENGINE, (1300, PART, graph), (1301, INT64, 0))
        plan = node(PLAN, (401, PART, node(CONFIGURATION, (300, PART, engine))))
        pack = node(PACK, (1000, INT64, *addresses), (1001, POINTER, *addresses.values()))
        must(dnn.cudnnBackendExecute(handle, c_void_p(plan), c_void_p(pack)))
        must(cuda.cuMemcpyDtoH_v2(array, last, c_size_t(8 * count)))
        yield list(array)


print(json.dumps(globals()[sys.argv[1]](*map(json.loads, sys.argv[2:])), default=list))
