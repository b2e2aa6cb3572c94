"""NVIDIA's cuSPARSE cannot be led to the worker's own memory."""

import pytest

from tests.quota.conftest import start_guest
from tests.quota.test_cusparse import NOT_SUPPORTED, TRANSPOSE, Cusparse
from tests.rehearsal.test_sandbox import host  # noqa: F401
from tests.rehearsal.test_workers_memory import MARKED_HEAP


@pytest.fixture
def cusparse(host):  # noqa: F811
    host.rehearse()
    host.launcher += ["env", MARKED_HEAP]
    host.daemon("--sandbox-without", "environment")
    return Cusparse(start_guest(host.stack, host.local))


def test_a_copy_that_follows_a_false_count_is_refused(cusparse):
    """No kernel runs, so the count by which it transposes blocks stays at -1."""
    info = cusparse.make("CreateBsrsv2Info")
    assert cusparse.analyse_blocks(info, TRANSPOSE, 32, 50) == NOT_SUPPORTED
    assert cusparse.analyse_blocks(info, 0, 32, 50) == 0
    assert cusparse.sort(cusparse.memory + 4096) == 0
    (line,) = cusparse.guest.finish()
    assert "tried to copy at an address that is not on the device" in line


def test_a_solve_with_blocks_may_outlive_its_stream_and_its_handle(cusparse):
    guest, stream = cusparse.guest, cusparse.guest.get("cuStreamCreate", 1)
    info = cusparse.make("CreateBsrsv2Info")
    assert cusparse.SetStream(cusparse.handle, stream) == 0
    assert cusparse.analyse_blocks(info, 0, 32, 50) == 0
    assert guest.call("cuStreamDestroy_v2", stream) is None
    assert cusparse.Destroy(cusparse.handle) == cusparse.DestroyBsrsv2Info(info) == 0
    assert guest.call("cuCtxSynchronize") is None
    assert guest.finish() == []
