"""Uploads MIB mebibytes of random bytes, waits for a line of input, and downloads them again."""

import ctypes
import os
import sys

cuda = ctypes.CDLL("libcuda.so.1")


def call(function, *arguments):
    if status := getattr(cuda, function)(*arguments):
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        print(name.value.decode())
        sys.exit(1)


size = ctypes.c_size_t(int(sys.argv[1]) << 20)
# An odd period, so that a piece in the wrong place shows.
pattern = os.urandom(1_000_003)
data = (pattern * (size.value // len(pattern) + 1))[: size.value]
context, memory = ctypes.c_void_p(), ctypes.c_uint64()

call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuMemAlloc_v2", ctypes.byref(memory), size)
call("cuMemcpyHtoD_v2", memory, data, size)
print("uploaded", flush=True)

sys.stdin.readline()
result = bytearray(size.value)
call("cuMemcpyDtoH_v2", (ctypes.c_char * size.value).from_buffer(result), memory, size)
print("intact" if result == data else "damaged")
