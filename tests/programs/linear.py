"""Calls cuBLASLt as PyTorch does for a Linear layer: linear.py MAJOR STEP...

Each step prints one line. In a trace, cuDriverGetVersion marks where a layer starts.
"""

import ctypes
import sys
from ctypes import byref, c_float, c_int32, c_size_t, c_uint64, c_void_p

major = sys.argv[1]
cuda = ctypes.CDLL("libcuda.so.1")
blas = ctypes.CDLL(f"libcublas.so.{major}")
lt = ctypes.CDLL(f"libcublasLt.so.{major}")

COMPUTE_32F, R_32F, BIAS, WORKSPACE = 68, 0, 4, 1 << 20
POINTER_MODE, TRANSA, TRANSB, EPILOGUE, BIAS_POINTER = 2, 3, 4, 7, 8
M, N, K = 4, 2, 8
handle, memory = c_void_p(), c_uint64()
# Every layer's tensors lie somewhere else, as they do in a real model.
places = iter(range(WORKSPACE, 2 * WORKSPACE, 512))


def must(status):
    assert status == 0, status


def tensor(values):
    address = c_void_p(memory.value + next(places))
    array = (c_float * len(values))(*values)
    must(cuda.cuMemcpyHtoD_v2(address, array, c_size_t(ctypes.sizeof(array))))
    return address


def set_attribute(kind, descriptor, attribute, value):
    function = getattr(lt, f"cublasLt{kind}SetAttribute")
    return function(descriptor, attribute, byref(value), c_size_t(ctypes.sizeof(value)))


def create(kind, *arguments):
    descriptor = c_void_p()
    must(getattr(lt, f"cublasLt{kind}Create")(byref(descriptor), *arguments))
    return descriptor


def layout(rows, columns):
    return create("MatrixLayout", R_32F, *map(c_uint64, (rows, columns, rows)))


def linear(operation=None, asks=True, algorithm=None, change=None, bias=None, scale=1):
    """Returns the product's status, and its result."""
    weights, inputs = tensor(range(M * K)), tensor([1] * K + [2] * K)
    bias, result = bias or tensor([10, 20, 30, 40]), tensor([0] * (M * N))
    cuda.cuDriverGetVersion(byref(c_int32()))
    descriptor = operation or create("MatmulDesc", COMPUTE_32F, R_32F)
    for attribute, value in ((TRANSA, 1), (TRANSB, 0), (EPILOGUE, BIAS)):
        must(set_attribute("MatmulDesc", descriptor, attribute, c_int32(value)))
    must(set_attribute("MatmulDesc", descriptor, BIAS_POINTER, bias))
    a, b, c = layout(K, M), layout(K, N), layout(M, N)
    preference = create("MatmulPreference")
    must(set_attribute("MatmulPreference", preference, 1, c_uint64(WORKSPACE)))
    for attribute in range(5, 9):
        must(set_attribute("MatmulPreference", preference, attribute, c_int32(256)))
    best, count = (c_uint64 * 12)(), c_int32()
    if asks:
        question = handle, descriptor, a, b, c, c, preference
        must(lt.cublasLtMatmulAlgoGetHeuristic(*question, 1, best, byref(count)))
    if change:
        change(descriptor, best)
    status = lt.cublasLtMatmul(
        *(handle, descriptor, byref(c_float(scale)), weights, a, inputs, b),
        *(byref(c_float(0)), result, c, result, c, best if asks else algorithm),
        *(c_void_p(memory.value), c_size_t(WORKSPACE), None),
    )
    must(lt.cublasLtMatmulPreferenceDestroy(preference))
    for each in (a, b, c):
        must(lt.cublasLtMatrixLayoutDestroy(each))
    must(0 if operation else lt.cublasLtMatmulDescDestroy(descriptor))
    found = (c_float * (M * N))()
    copied = cuda.cuMemcpyDtoH_v2(found, result, c_size_t(ctypes.sizeof(found)))
    return f"{status} {f'fault {copied}' if copied else [int(each) for each in found]}"


def in_small_room():
    """CUDA 12.0's header gives a matmul descriptor 23 words."""
    room = (c_uint64 * 32)(*[7] * 32)
    status = lt.cublasLtMatmulDescInit_internal(room, c_size_t(23 * 8), COMPUTE_32F, R_32F)
    outcome = status or linear(room)
    assert room[23:] == [7] * 9
    return outcome


def attribute(number, value):
    return set_attribute("MatmulDesc", create("MatmulDesc", COMPUTE_32F, R_32F), number, value)


def configured(attribute, value):
    def change(_, best):
        must(set_attribute("MatmulAlgoConfig", best, attribute, c_int32(value)))

    return linear(change=change)


def stored(path):
    """Saves the algorithm if the file is new, and otherwise uses the one in it."""
    try:
        with open(path, "rb") as file:
            saved = ctypes.create_string_buffer(file.read(), 64)
    except FileNotFoundError:
        with open(path, "wb") as file:
            return linear(change=lambda _, best: file.write(bytes(best)[:64]))
    modes = c_int32()
    must(lt.cublasLtMatmulAlgoCapGetAttribute(saved, 11, byref(modes), c_size_t(4), None))
    return linear(asks=False, algorithm=saved)


def transform_with_vectors():
    transform = create("MatrixTransformDesc", R_32F)
    must(set_attribute("MatrixTransformDesc", transform, 1, c_int32(2)))
    scalars, a, c, shape = tensor([1] * M), tensor([1] * M), tensor([1] * M), layout(M, 1)
    return lt.cublasLtMatrixTransform(
        handle, transform, scalars, a, shape, scalars, None, None, c, shape, None
    )


def cache_capacity(wanted):
    capacity = c_size_t()
    must(lt.cublasLtHeuristicsCacheSetCapacity(c_size_t(int(wanted))))
    must(lt.cublasLtHeuristicsCacheGetCapacity(byref(capacity)))
    return capacity.value


STEPS = {
    "cache-capacity": cache_capacity,
    "linear": linear,
    "scaled": lambda: linear(scale=2),
    "no-algorithm": lambda: linear(asks=False),
    "small-room": in_small_room,
    "version": lt.cublasLtGetVersion,
    "atomic-sync": lambda value: attribute(27, c_int32(int(value))),
    "emulation": lambda: attribute(38, c_void_p()),
    "configured": lambda attribute, value: configured(int(attribute), int(value)),
    "pointer-mode": lambda mode: linear(
        change=lambda descriptor, _: set_attribute(
            "MatmulDesc", descriptor, POINTER_MODE, c_int32(int(mode))
        )
    ),
    "foreign-algorithm": lambda: linear(change=lambda _, best: ctypes.memset(best, 0x11, 64)),
    "bias-at-the-end": lambda: linear(bias=c_void_p(memory.value + 2 * WORKSPACE - 8)),
    "stored": stored,
    "transform-with-vectors": transform_with_vectors,
}

must(blas.cublasCreate_v2(byref(handle)))
must(cuda.cuMemAlloc_v2(byref(memory), c_size_t(2 * WORKSPACE)))
for step in sys.argv[2:]:
    name, *arguments = step.split("=")
    print(STEPS[name](*arguments), flush=True)
