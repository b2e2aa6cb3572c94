"""Pins and frees memory as each line of input says, and answers each with a line."""

import ctypes
import mmap
import os
import sys

cuda = ctypes.CDLL("libcuda.so.1")
pins = []


def call(function, *arguments):
    assert (status := getattr(cuda, function)(*arguments)) == 0, (function, status)


def is_in_region(address):
    with open("/proc/self/maps") as maps:
        for line in maps:
            start, end = (int(word, 16) for word in line.split()[0].split("-"))
            if start <= address < end:
                return line.rstrip().endswith("/region")
    return False


def fill(address, size):
    data = (os.urandom(4099) * (size // 4099 + 1))[:size]
    ctypes.memmove(address, data, size)
    pins.append((address, data))


def pin(kibibytes, count=1):
    """Answers how many of the pins are shared with the host."""
    for _ in range(count):
        address = ctypes.c_void_p()
        call("cuMemAllocHost_v2", ctypes.byref(address), ctypes.c_size_t(kibibytes << 10))
        fill(address.value, kibibytes << 10)
    return sum(is_in_region(address + len(data) - 1) for address, data in pins[-count:])


def register(kibibytes, margin):
    """Answers whether what the device writes to the program's own pages arrives there."""
    size, alias = ctypes.c_size_t(kibibytes << 10), ctypes.c_uint64()
    pages = mmap.mmap(-1, size.value + 2 * margin, mmap.MAP_PRIVATE)
    address = ctypes.byref(ctypes.c_char.from_buffer(pages, margin))
    call("cuMemHostRegister_v2", address, size, 2)
    call("cuMemHostGetDevicePointer_v2", ctypes.byref(alias), address, 0)
    call("cuMemsetD8_v2", alias, 7, size)
    call("cuCtxSynchronize")
    call("cuMemHostUnregister", address)
    return pages[:] == bytes(margin) + b"\7" * size.value + bytes(margin)


def check():
    """Answers whether the device reads each pin's bytes."""
    intact = True
    for address, data in pins:
        size, memory = ctypes.c_size_t(len(data)), ctypes.c_uint64()
        result = ctypes.create_string_buffer(len(data))
        call("cuMemAlloc_v2", ctypes.byref(memory), size)
        call("cuMemcpyHtoD_v2", memory, ctypes.c_void_p(address), size)
        call("cuMemcpyDtoH_v2", result, memory, size)
        call("cuMemFree_v2", memory)
        intact &= result.raw == data
    return intact


def fork():
    """Answers whether a child reads each pin's bytes. It then lives as long as its parent."""
    verdict, told = os.pipe()
    ended, alive = os.pipe()
    if not os.fork():
        os.close(alive)
        intact = all(ctypes.string_at(address, len(data)) == data for address, data in pins)
        os.write(told, str(intact).encode())
        os.read(ended, 1)
        os._exit(0)
    os.close(told)
    return os.read(verdict, 5).decode()


def free(step=1):
    for address, _ in pins[::step]:
        call("cuMemFreeHost", ctypes.c_void_p(address))
    del pins[::step]


def reset():
    call("cuDevicePrimaryCtxReset_v2", 0)
    pins.clear()


context = ctypes.c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
ACTIONS = {action.__name__: action for action in (pin, register, check, fork, free, reset)}
for line in sys.stdin:
    name, *numbers = line.split()
    print(ACTIONS[name](*map(int, numbers)), flush=True)
