"""cuFFT's plans: what they cost in the device's memory, the host's RAM and round trips."""

import re

import pytest

from tests.discovery.support import ON_SOFTWARE, library, play_nvidias

C2C, FORWARD = 0x29, -1
INVALID_PLAN, ALLOC_FAILED, EXEC_FAILED, NOT_SUPPORTED = 1, 2, 6, 16

# Each plan holds a byte of RAM for each point, and each estimate leaves as much in a cache.
HUNGRY = """
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
static struct { void *bytes; long size; } held[99];
static int count;
static void *take(long size) {
    return memset(mmap(0, size, 3, MAP_PRIVATE | MAP_ANON, -1, 0), 1, size); }
int cufftCreate(int *plan) { *plan = ++count; return 0; }
int cufftSetAutoAllocation() { return 0; }
int cufftXtGetSizeMany(int plan, int rank, long *n) { return !take(*n); }
int cufftXtMakePlanMany(int plan, int rank, long *n) {
    return !(held[plan].bytes = take(held[plan].size = *n)); }
int cufftDestroy(int plan) { return held[plan].size && munmap(held[plan].bytes, held[plan].size); }
"""


class Cufft:
    """cufft.Destroy(...) gives its status."""

    def __init__(self, guest, soname="libcufft.so.12"):
        self.guest, self.soname, self.room = guest, soname, guest.new_pages(4096)

    def evaluate(self, expression):
        self.guest.send(expression)
        return self.guest.receive()

    def __getattr__(self, name):
        function = f"ctypes.CDLL('{self.soname}').cufft{name}"
        return lambda *words: self.evaluate(f"{function}(*map(c_uint64, {words}))")

    def plan(self, points):
        """0 if there is no memory for it."""
        assert self.Plan1d(self.room, points, C2C, 1) in (0, ALLOC_FAILED)
        return self.evaluate(f"c_uint.from_address({self.room}).value")


@pytest.fixture
def hungry(host, tmp_path):
    play_nvidias(tmp_path)
    library(tmp_path / "libcufft.so.12", HUNGRY, *ON_SOFTWARE)
    host.start("--host-memory", "64M", daemon=["--backend", "nvidia"], LD_LIBRARY_PATH=tmp_path)
    return Cufft(host.guest())


def test_the_ram_that_plans_take_is_charged_and_given_back(hungry):
    first, second, refused = (hungry.plan(32 << 20) for _ in range(3))
    assert first and second and not refused
    assert hungry.Destroy(first) == 0
    assert hungry.plan(32 << 20)
    (line,) = hungry.guest.finish()
    assert "cuFFT needs more of the host's RAM" in line and "set a --host-memory" in line


def test_a_cache_stops_growing_at_the_quota_and_goes_on_when_that_is_raised(host, hungry):
    def estimate(batch):
        return hungry.Estimate1d(32 << 20, C2C, batch, hungry.room)

    assert [estimate(batch) for batch in range(1, 6)] == [0, 0, 0, ALLOC_FAILED, ALLOC_FAILED]
    host.rig.tenant("set", "a", "--host-memory", "1G")
    assert estimate(4) == 0


@pytest.mark.parametrize("points", [1 << 19, 131 * 900], ids=["work area", "tables"])
def test_what_a_plan_takes_of_the_device_is_charged(host, points):
    host.start("--memory", "16M")
    cufft = Cufft(host.guest())
    *fitting, refused = (cufft.plan(points) for _ in range(3))
    assert all(fitting) and not refused
    assert cufft.Destroy(fitting[0]) == 0
    assert cufft.plan(points)
    (line,) = cufft.guest.finish()
    assert "--memory" in line


def test_only_a_plans_first_transform_waits_and_callbacks_are_refused(host, tmp_path):
    host.start()
    guest = host.guest(VGPU_TRACE=str(tmp_path / "trace"))
    cufft, signal = Cufft(guest, "libcufft.so.11"), guest.allocate(4096)
    plan = cufft.plan(8)
    for _ in range(3):
        assert cufft.ExecC2C(plan, signal, signal, FORWARD) == 0
    assert cufft.XtSetCallback(plan, 0, 0, 0) == cufft.XtSetGPUs(plan, 2, 0) == NOT_SUPPORTED
    assert [line.split()[1] for line in guest.finish()] == ["cufftXtSetCallback", "cufftXtSetGPUs"]
    trace = (tmp_path / "trace").read_text()
    assert re.findall(r"cufftExecC2C.*round_trips=(\d+)", trace) == ["1", "0", "0"]


def test_a_signal_that_runs_past_the_guests_memory_faults(host):
    host.start()
    guest = host.guest()
    cufft = Cufft(guest)
    plan, signal = cufft.plan(1 << 19), guest.allocate(2 << 20)
    assert cufft.ExecC2C(plan, signal, signal, FORWARD) in (0, EXEC_FAILED)
    assert guest.call("cuCtxSynchronize") == "CUDA_ERROR_ILLEGAL_ADDRESS"


def test_a_plan_that_a_reset_has_ended_frees_nobody_elses_memory(host):
    host.start()
    guest = host.guest()
    cufft = Cufft(guest)
    ended = cufft.plan(1 << 17)
    assert guest.call("cuDevicePrimaryCtxReset_v2", 0) is None
    assert guest.open_context() is None
    signal, fresh = guest.allocate(2 << 20), cufft.plan(8)
    assert cufft.ExecC2C(ended, signal, signal, FORWARD) == INVALID_PLAN
    assert cufft.Destroy(ended) == cufft.ExecC2C(fresh, signal, signal, FORWARD) == 0
    assert guest.call("cuMemFree_v2", signal) is None
