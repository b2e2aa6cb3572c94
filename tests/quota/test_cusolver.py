"""What cuSOLVER's routines cost: workspaces, whose sizes the worker asks for, and time."""

import pytest

from tests.discovery.support import ON_SOFTWARE, library, play_nvidias
from tests.links.rig import wait_until
from tests.tenants.test_turns import totals

ALLOC_FAILED, INVALID_VALUE = 2, 3
CONFINED, USED = 20, 21

# Like NVIDIA's, these ignore the size that they are given. The status tells what they were given.
GREEDY = f"""
#include <string.h>
#include <unistd.h>
int cusolverDnSsytrf() {{ return usleep(200000); }}
int cusolverDnSpotrf_bufferSize(void *handle, int fill, int n, void *a, int lda, int *size) {{
    return *size = n == 1 ? -1 : n << 10, 0; }}
int cusolverDnSpotrf(void *handle, int fill, int n, void *a, int lda, long work) {{
    return work >> 62 ? {CONFINED} : {USED}; }}
#define COPY(...) (cuMemcpyAsync(__VA_ARGS__, 0L) || cuStreamSynchronize(0L))
#define SYEVD void *handle, int job, int fill, int n, void *a, int lda, long w
int cusolverDnSsyevd_bufferSize(SYEVD, int *size) {{ return *size = n << 18, 0; }}
int cusolverDnSsyevd(SYEVD, long work, int size, long info) {{
    int found;
    return COPY(&found, work, 4L) || cuMemsetD32Async(work, 7, n * 1L << 18, 0L) ||
           cuMemsetD32Async(info, found + 5, 1L, 0L) || COPY(w, (long[]){{work, info}}, 16L); }}
#define TRTRI void *handle, int fill, int unit, long n, int type, void *a, long lda
int cusolverDnXtrtri_bufferSize(TRTRI, long *device, long *host) {{
    return *device = 0, *host = n << 20, 0; }}
int cusolverDnXtrtri(TRTRI, void *work, long size, char *host, long host_size) {{
    int is_fresh = host_size == n << 20 && !host[host_size - 1];
    return memset(host, 1, host_size), is_fresh ? {USED} : 0; }}
"""


class Cusolver:
    """solver.Spotrf(...) gives its status."""

    def __init__(self, guest):
        self.guest, self.room = guest, guest.new_pages(4096)
        self.handle = self.made("libcusolver.so.12", "cusolverDnCreate")

    def evaluate(self, expression):
        self.guest.send(expression)
        return self.guest.receive()

    def call(self, soname, name, *words):
        return self.evaluate(f"ctypes.CDLL('{soname}').{name}(*map(c_uint64, {words}))")

    def made(self, soname, name, *words):
        assert self.call(soname, name, self.room, *words) == 0
        return self.evaluate(f"c_uint64.from_address({self.room}).value")

    def __getattr__(self, name):
        return lambda *w: self.call("libcusolver.so.12", f"cusolverDn{name}", self.handle, *w)


@pytest.fixture
def solver(host, tmp_path):
    play_nvidias(tmp_path)
    library(tmp_path / "libcusolver.so.12", GREEDY, *ON_SOFTWARE)
    quotas = "--host-memory", "64M", "--memory", "64M"
    host.start(*quotas, daemon=["--backend", "nvidia"], LD_LIBRARY_PATH=tmp_path)
    return Cusolver(host.guest())


def test_a_workspace_is_confined_by_what_the_library_needs(solver):
    pinned = solver.made("libcuda.so.1", "cuMemAllocHost_v2", 1 << 20)

    def factor(n):
        return solver.Spotrf(0, n, pinned, n, pinned, 1, pinned)

    assert [factor(2), factor(500), factor(1)] == [USED, CONFINED, INVALID_VALUE]


def test_a_host_workspace_is_the_workers_own_and_is_charged_for_the_call(solver):
    matrix = solver.made("libcuda.so.1", "cuMemAlloc_v2", 1 << 20)

    def invert(n):
        return solver.Xtrtri(0, 0, n, 0, matrix, n, 0, 0, 0, 0, matrix)

    assert [invert(n) for n in (40, 40, 80, 5000)] == [USED, USED, ALLOC_FAILED, ALLOC_FAILED]
    quota, bound = solver.guest.finish()
    assert "--host-memory" in quota and "Xtrtri needs over 4 GiB" in bound


def test_what_a_routine_reads_back_is_cleared_charged_and_out_of_the_guests_reach(solver):
    guest, told = solver.guest, solver.made("libcuda.so.1", "cuMemAllocHost_v2", 4096)
    work, info = guest.allocate(4096), told + 16
    guest.fill(work, 4096, 1)

    def decompose(n):
        return solver.Ssyevd(0, 0, n, work, n, told, work, n << 18, info)

    for _ in range(3):
        guest.set_bytes(info, 9)
        assert (decompose(40), guest.get_byte(info)) == (0, 5)
    assert guest.distinct_bytes(work, 4096) == [1]
    for address in solver.evaluate(f"(c_uint64 * 2).from_address({told})[:]"):
        assert guest.call("cuMemsetD8_v2", address, 0, 1) == "CUDA_ERROR_INVALID_VALUE"
    assert decompose(80) == ALLOC_FAILED
    (line,) = guest.finish()
    assert "--memory" in line


def test_the_time_in_which_a_routine_waits_is_counted(host, solver):
    matrix = solver.made("libcuda.so.1", "cuMemAlloc_v2", 1 << 20)
    assert solver.Ssytrf(0, 1, matrix, 1, matrix, matrix, 99, matrix) == 0
    wait_until(lambda: totals(host.rig, "a")["device_seconds"] > 0.1)
