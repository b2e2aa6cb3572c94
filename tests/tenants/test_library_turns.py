"""A library's work takes turns, like any other."""

import pytest

from tests.links.rig import wait_until
from tests.quota.conftest import host  # noqa: F401
from tests.quota.test_cufft import FORWARD, Cufft
from tests.quota.test_cusolver import Cusolver
from tests.tenants.test_turns import totals

CUDNN = "libcudnn.so.9"


def cudnn(guest, memory):
    caller, zero = Cusolver(guest), guest.new_pages(4096)
    handle = caller.made(CUDNN, "cudnnCreate")
    tensor = caller.made(CUDNN, "cudnnCreateTensorDescriptor")
    assert caller.call(CUDNN, "cudnnSetTensor4dDescriptor", tensor, 0, 0, 1, 64, 32, 32) == 0
    words = handle, 1, 1, zero, tensor, memory, zero, tensor, memory
    return lambda: caller.call(CUDNN, "cudnnSoftmaxForward", *words)


def cufft(guest, memory):
    caller = Cufft(guest)
    plan = caller.plan(1 << 16)
    return lambda: caller.ExecC2C(plan, memory, memory, FORWARD)


def cusolver(guest, memory):
    """A routine that waits."""
    solver = Cusolver(guest)
    return lambda: solver.Ssyevd(1, 0, 256, memory, 256, memory, memory, 4096, memory)


@pytest.mark.parametrize("library", [cudnn, cufft, cusolver])
def test_it_is_counted_and_waits_at_the_gate_that_a_ceiling_closes(host, library):  # noqa: F811
    host.start()
    guest = host.guest()
    call = library(guest, guest.allocate(1 << 20))
    before = totals(host.rig, "a")["device_seconds"]
    host.rig.tenant("set", "a", "--ceiling", "10")

    def has_worked_and_waited():
        for _ in range(5):
            assert (call(), guest.call("cuCtxSynchronize")) == (0, None)
        now = totals(host.rig, "a")
        return now["device_seconds"] > before + 0.01 and now["queue_wait_seconds"]["p99"] > 0.005

    wait_until(has_worked_and_waited)
