"""A program that locks all of its memory makes the host hold only what it is charged for."""

import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from tests.quota.test_host_memory import MAPPED, assert_children_have_copies
from tools import vgpu

MIB = 1 << 20
CURRENT, FUTURE = 1, 2
RINGS_AND_BULK_AREA = 18
IPC_LOCK = 14


@pytest.fixture(autouse=True)
def may_lock():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    if not int(status["CapEff"], 16) >> IPC_LOCK & 1:
        pytest.skip("locking all memory needs root")


def channel_mib(guest):
    """The RAM behind its channel's file."""
    for fd in Path(f"/proc/{guest.popen.pid}/fd").iterdir():
        try:
            if "vgpu-channel" in os.readlink(fd):
                return fd.stat().st_blocks * 512 // MIB
        except FileNotFoundError:
            pass
    return 0


def watched(guest, expression):
    """Gives up long before a failure could fill this machine."""
    guest.send(expression)
    while not select.select([guest.popen.stdout], [], [], 0.01)[0]:
        assert channel_mib(guest) < 256
    return guest.receive()


@pytest.mark.parametrize("flags", [CURRENT, CURRENT | FUTURE])
def test_locking_fills_only_the_pinned_memory_that_is_in_use(host, flags):
    host.start()
    guest = host.guest()
    freed, kept = (guest.get("cuMemHostAlloc", size * MIB, 0) for size in (64, 8))
    assert guest.call("cuMemFreeHost", freed) is None
    assert watched(guest, f"lock_all({flags})") == 0
    assert channel_mib(guest) == RINGS_AND_BULK_AREA + 8
    assert guest.call("cuMemFreeHost", kept) is None
    assert channel_mib(guest) == RINGS_AND_BULK_AREA
    assert_children_have_copies(guest, MIB)
    assert guest.dot(guest.allocate(4)) == (0, 0)
    assert guest.finish() == []


def test_a_program_may_lock_before_its_first_call(host):
    host.start()
    guest = host.guest(context=False, LOCK_FIRST=str(CURRENT | FUTURE))
    assert watched(guest, "open_context()") is None
    assert channel_mib(guest) <= RINGS_AND_BULK_AREA
    assert_children_have_copies(guest, MIB)
    assert guest.finish() == []


def test_locked_memory_that_was_registered_goes_back_to_the_host(host):
    host.start()
    guest = host.guest()
    size = 8 * MIB + 4096
    own = guest.new_pages(size + 4096) + 24
    guest.set_bytes(own, 7, size)
    assert guest.call("cuMemHostRegister_v2", own, size, MAPPED) is None
    assert watched(guest, f"lock_all({CURRENT})") == 0
    assert guest.call("cuMemHostUnregister", own) is None
    assert channel_mib(guest) == RINGS_AND_BULK_AREA
    assert guest.get_byte(own) == guest.get_byte(own + size - 1) == 7


PAST_THE_LIMIT = """
import ctypes, resource
cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 << 20, 8 << 20))
assert libc.mlockall(2) == 0
print(cuda.cuInit(0))
"""


def test_a_limit_on_locked_memory_that_leaves_no_addresses_is_named():
    limited = ["setpriv", "--bounding-set", "-ipc_lock", sys.executable, "-S", "-c", PAST_THE_LIMIT]
    command = [*vgpu.run_with(backend="software"), *limited]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stdout == "2\n", result.stderr
    assert "ulimit -l" in vgpu.messages(result.stderr)[-1]
