"""Pinned and registered memory: what a child inherits, and what is said when kernels lack it."""

import ctypes
import mmap
import re
import signal
from pathlib import Path

import pytest

MIB = 1 << 20
MAPPED = 2
NOT_SUPPORTED, FULL = "CUDA_ERROR_NOT_SUPPORTED", "CUDA_ERROR_OUT_OF_MEMORY"
ILLEGAL = "CUDA_ERROR_ILLEGAL_ADDRESS"
PTRACE_SEIZE = 0x4206


def shared_mib(guest):
    status = Path(f"/proc/{guest.popen.pid}/status").read_text()
    return int(re.search(r"RssShmem:\s*(\d+)", status)[1]) >> 10


def assert_children_have_copies(guest, size):
    own = guest.new_pages(size + 4096) + 24
    assert guest.call("cuMemHostRegister_v2", own, size, MAPPED) is None
    pinned, managed = guest.get("cuMemHostAlloc", size, 0), guest.get("cuMemAllocManaged", size, 1)
    for start in own, pinned, managed:
        for address in start, start + size // 2, start + size - 4:
            guest.set_bytes(address, 1)
            assert guest.fork_and_compare(address) == (1, 2)
            if start == own:
                address = guest.get("cuMemHostGetDevicePointer_v2", address, 0)
            assert guest.peek(address) == [2]
    assert guest.fork_and_list_mappings() == ""


def test_a_forked_child_has_its_own_copy_and_none_of_the_channel(host):
    host.start()
    guest = host.guest()
    assert_children_have_copies(guest, MIB)
    assert guest.finish() == []


def test_a_fork_does_not_fill_pinned_memory_that_was_never_touched(host):
    host.start()
    guest = host.guest()
    last = guest.get("cuMemHostAlloc", 256 * MIB, 0) + 256 * MIB - 4
    guest.set_bytes(last, 1)
    assert guest.fork_and_compare(last) == (1, 2)
    assert shared_mib(guest) < 16


def test_a_large_range_that_is_registered_for_copies_is_left_where_it_is(host):
    host.start("--host-memory", "8M")
    guest = host.guest()
    own = guest.new_pages(1024 * MIB)
    assert guest.call("cuMemHostRegister_v2", own, 1024 * MIB, 0) is None
    assert guest.call("cuMemcpy", guest.allocate(MIB), own, MIB) is None
    assert shared_mib(guest) < 16
    assert guest.finish() == []


@pytest.mark.parametrize(
    ("options", "variables", "status", "cause"),
    [
        (["--host-memory", "8M"], {}, FULL, "--host-memory"),
        ([], {"VGPU_DISABLE": "zero-copy"}, NOT_SUPPORTED, "TLS, vsock"),
    ],
)
def test_memory_that_kernels_cannot_reach_names_the_cause(host, options, variables, status, cause):
    host.start(*options, **variables)
    guest = host.guest()
    pinned, own = guest.get("cuMemHostAlloc", 16 * MIB, 0), guest.new_pages(16 * MIB)
    assert guest.get("cuMemHostAlloc", 16 * MIB, MAPPED) == status
    assert guest.call("cuMemHostRegister_v2", own, 16 * MIB, MAPPED) == status
    assert guest.call("cuMemHostRegister_v2", own, 16 * MIB, 0) is None
    assert guest.dot(pinned)[0] != 0
    assert guest.peek(pinned + MIB) == ILLEGAL
    lines = guest.finish()
    assert [cause in line for line in lines] == [True] * 4, lines
    assert "It touched pinned host memory" in lines[-1]


def test_a_kernels_own_fault_is_not_blamed_on_the_link(host):
    host.start(VGPU_DISABLE="zero-copy")
    guest = host.guest()
    guest.get("cuMemHostAlloc", MIB, 0)
    assert guest.peek(8) == ILLEGAL
    assert "Fix the kernel" in guest.finish()[0]


def test_registered_memory_by_its_host_address_serves_cublas_and_is_explained_to_a_kernel(host):
    host.start()
    guest = host.guest()
    own = guest.new_pages(4096)
    guest.set_bytes(own + 3, 0x40, 1)
    assert guest.call("cuMemHostRegister_v2", own, 4096, 0) is None
    assert guest.dot(own) == (0, 4.0)
    assert guest.peek(own) == ILLEGAL
    assert "cudaHostGetDevicePointer" in guest.finish()[0]


def test_a_shared_mapping_is_refused_with_the_cause(host):
    host.start()
    guest = host.guest()
    own = guest.new_pages(4096, mmap.MAP_SHARED)
    assert guest.call("cuMemHostRegister_v2", own, 4096, MAPPED) == NOT_SUPPORTED
    (line,) = guest.finish()
    assert "shared mapping" in line


def test_under_a_debugger_pages_stay_where_they_are_and_keep_their_bytes(host):
    host.start()
    guest = host.guest()
    first, second = guest.new_pages(4096), guest.new_pages(4096)
    guest.set_bytes(first, 1)
    assert guest.call("cuMemHostRegister_v2", first, 4096, MAPPED) is None
    libc, thread = ctypes.CDLL(None), guest.start_thread()
    assert libc.ptrace(PTRACE_SEIZE, thread, None, None) == 0
    try:
        assert guest.call("cuMemHostRegister_v2", second, 4096, MAPPED) == NOT_SUPPORTED
        assert guest.call("cuDevicePrimaryCtxReset_v2", 0) is None
        assert guest.open_context() is None
        guest.set_bytes(guest.get("cuMemHostAlloc", 4096, 0), 9)
        assert guest.get_byte(first) == 1
    finally:
        guest.popen.kill()
        libc.waitpid(thread, None, 0)
    (line,) = guest.finish()
    assert "debugger" in line


@pytest.mark.parametrize("threads", [0, 1])
def test_a_debugger_that_comes_later_leaves_a_child_its_copy(host, threads):
    host.start()
    guest = host.guest()
    own = guest.new_pages(4096) + 8
    guest.set_bytes(own, 1)
    assert guest.call("cuMemHostRegister_v2", own, 8, MAPPED) is None
    guest.block_signal(int(signal.SIGCHLD))  # or it would wait for the debugger
    for _ in range(threads):
        guest.start_thread()
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, guest.popen.pid, None, None) == 0
    assert guest.fork_and_compare(own) == (1, 2)
    assert guest.peek(guest.get("cuMemHostGetDevicePointer_v2", own, 0)) == [2]
    assert ["may lack" in line for line in guest.finish()] == [True] * threads
