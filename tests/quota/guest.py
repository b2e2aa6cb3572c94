"""A CUDA program that evaluates each line of its input, and prints the value or the error."""

import ctypes
import mmap
import os
import signal
import sys
import threading
from ctypes import byref, c_int, c_uint, c_uint64

cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
PTX = ".version 8.0\n.target sm_75\n.address_size 64\n"
PEEK = """.entry peek(.param .u64 from, .param .u64 to) { .reg .b64 a, b; .reg .b32 v;
    ld.param.u64 a, [from]; ld.param.u64 b, [to]; ld.global.u32 v, [a]; st.global.u32 [b], v; ret; }
"""


class CudaError(Exception):
    pass


def call(function, *arguments):
    arguments = [c_uint64(each) if isinstance(each, int) else each for each in arguments]
    if status := getattr(cuda, function)(*arguments):
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, byref(name))
        raise CudaError(name.value.decode())


def get(function, *arguments):
    """What the function writes through its first parameter."""
    result = c_uint64()
    call(function, byref(result), *arguments)
    return result.value


def open_context(device=0):
    call("cuCtxSetCurrent", get("cuDevicePrimaryCtxRetain", device))


def allocate(size):
    return get("cuMemAlloc_v2", size)


def free(address):
    call("cuMemFree_v2", address)


def take_all(size):
    """How many allocations of the size it could make, up to 100."""
    count = 0
    while count < 100 and cuda.cuMemAlloc_v2(byref(c_uint64()), c_uint64(size)) == 0:
        count += 1
    return count


def create(size):
    pinned_on_first_device = (c_int * 8)(1, 0, 1, 0)
    return get("cuMemCreate", size, pinned_on_first_device, 0)


def reserve(size):
    return get("cuMemAddressReserve", size, 0, 0, 0)


def map_anew(handle, size):
    address = reserve(size)
    call("cuMemMap", address, size, 0, handle, 0)
    call("cuMemSetAccess", address, size, (c_int * 3)(1, 0, 3), 1)
    return address


def load(variable=4, padding=0):
    text = f"{PTX}.visible .global .b8 data[{variable}];\n{PEEK}{' ' * padding}"
    return get("cuModuleLoadData", text.encode())


def launch_peek(function, source, target, stream=0):
    values = [c_uint64(source), c_uint64(target)]
    parameters = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
    call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, 0)


def peek(address):
    """The word's distinct bytes, as a kernel reads them."""
    target = allocate(4)
    launch_peek(get("cuModuleGetFunction", load(), b"peek"), address, target)
    return distinct_bytes(target, 4)


def capture(work):
    stream, graph = get("cuStreamCreate", 1), c_uint64()
    call("cuStreamBeginCapture_v2", stream, 2)
    work(stream)
    call("cuStreamEndCapture", stream, byref(graph))
    return graph.value


def capture_launches(count):
    function, word = get("cuModuleGetFunction", load(), b"peek"), allocate(4)
    return capture(lambda stream: [launch_peek(function, word, word, stream) for _ in range(count)])


def capture_upload(size):
    target, source = allocate(size), ctypes.create_string_buffer(size)
    return capture(lambda stream: call("cuMemcpyHtoDAsync_v2", target, source, size, stream))


def copy_graph(target, source, size):
    return capture(lambda stream: call("cuMemcpyHtoDAsync_v2", target, source, size, stream))


def instantiate_once(graph):
    """An executable, whose graph is gone."""
    executable = get("cuGraphInstantiateWithFlags", graph, 0)
    call("cuGraphDestroy", graph)
    return executable


def spoil_capture(target, source, size):
    def work(stream):
        call("cuMemcpyHtoDAsync_v2", target, source, size, stream)
        cuda.cuStreamSynchronize(c_uint64(stream))

    return capture(work)


released = threading.Event()
await_release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: released.wait())


def held_stream():
    stream = get("cuStreamCreate", 1)
    call("cuLaunchHostFunc", stream, await_release, 0)
    return stream


def release_streams():
    released.set()


def distinct_bytes(address, size):
    data = bytearray(size)
    call("cuMemcpy", (ctypes.c_char * size).from_buffer(data), address, size)
    return [data[0]] if data.count(data[0]) == size else sorted(set(data))


def fill(address, size, value):
    call("cuMemcpy", address, bytes([value]) * size, size)


own_pages = []


def new_pages(size, flags=mmap.MAP_PRIVATE):
    own_pages.append(mmap.mmap(-1, size, flags))
    return ctypes.addressof(ctypes.c_char.from_buffer(own_pages[-1]))


def get_byte(address):
    return ctypes.string_at(address, 1)[0]


def set_bytes(address, value, size=4):
    ctypes.memset(address, value, size)


def is_shared(address):
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if " rw-s " in line]
    return any(int(start, 16) <= address < int(end, 16) for start, end in spans)


def lock_all(flags):
    """mlockall's errno, or 0."""
    return ctypes.CDLL(None, use_errno=True).mlockall(flags) and ctypes.get_errno()


def block_signal(number):
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])


def start_thread():
    thread = threading.Thread(target=threading.Event().wait, daemon=True)
    thread.start()
    return thread.native_id


def fork_and_compare(address):
    """What a child reads after its parent has written 2 there, and what the parent reads then."""
    from_parent, to_child = os.pipe()
    if not (child := os.fork()):
        os.read(from_parent, 1)
        seen = get_byte(address)
        set_bytes(address, 3)
        os._exit(seen)
    set_bytes(address, 2)
    os.write(to_child, b"x")
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), get_byte(address)


def fork_and_list_mappings():
    from_child, to_parent = os.pipe()
    if not (child := os.fork()):
        with open("/proc/self/maps", "rb") as maps:
            os.write(to_parent, b"".join(line for line in maps if b" rw-s " in line))
        os._exit(0)
    os.waitpid(child, 0)
    os.close(to_parent)
    return os.read(from_child, 65536).decode()


def dot(address):
    """cuBLAS's status, and the first float's square."""
    blas, handle, result = ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p(), ctypes.c_float()
    blas.cublasCreate_v2(byref(handle))
    status = blas.cublasSdot_v2(
        handle, 1, c_uint64(address), 1, c_uint64(address), 1, byref(result)
    )
    return status, result.value


def cuda_memory():
    """Total and free, in MiB."""
    available, total = c_uint64(), c_uint64()
    call("cuMemGetInfo_v2", byref(available), byref(total))
    return total.value >> 20, available.value >> 20


def monitored(index):
    device = ctypes.c_void_p()
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(device)) == 0
    return device


def nvml_memory(index=0):
    """Total, free and used, in MiB."""
    memory = (c_uint64 * 3)()
    assert nvml.nvmlDeviceGetMemoryInfo(monitored(index), memory) == 0
    return tuple(size >> 20 for size in memory)


def nvml_processes():
    """MiB by pid."""
    count, found = c_uint(16), (c_uint64 * 3 * 16)()
    assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(monitored(0), byref(count), found) == 0
    return {pid & 0xFFFFFFFF: memory >> 20 for pid, memory, _ in found[: count.value]}


if flags := os.environ.get("LOCK_FIRST"):
    assert lock_all(int(flags)) == 0
call("cuInit", 0)
for line in sys.stdin:
    try:
        value = eval(line, globals() | {"os": os})
    except CudaError as error:
        value = str(error)
    print(repr(value), flush=True)
