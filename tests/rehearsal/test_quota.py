"""Contexts count towards a tenant's quota, at the size that NVIDIA's driver gives them."""

import pytest

from tests.links.rig import wait_until
from tests.quota.conftest import start_guest
from tests.rehearsal.test_sandbox import host  # noqa: F401

FULL = "CUDA_ERROR_OUT_OF_MEMORY"
MIB = 1 << 20


@pytest.mark.parametrize("pids", ["own", "outside", "none"])
def test_each_context_but_one_is_charged(host, pids):  # noqa: F811
    address = f"unix:{host.folder}/a.sock"
    host.tenant("add", "a", "--listen", address, "--memory", "8G")
    host.rehearse("--pids", pids)
    host.daemon().wait_for(f"listening on {address}")
    first = start_guest(host.stack, address)
    assert first.cuda_memory() == (8192, 8192)
    second = start_guest(host.stack, address)
    context = second.nvml_memory()[2]
    assert 16 < context < 1024
    assert 8192 - first.cuda_memory()[1] in (context, context + 1)
    assert sorted(first.nvml_processes().values()) == [0, context]
    assert host.shown("a")["use"]["memory"] >> 20 == context

    host.tenant("set", "a", "--memory", f"{context * 5 // 2}M")
    crowd = [start_guest(host.stack, address, context=False) for _ in range(3)]
    for guest in crowd:
        guest.send("open_context()")
    results = {guest: guest.receive() for guest in crowd}
    assert sorted(map(str, results.values())) == [FULL, FULL, "None"]
    refused, late = (guest for guest in crowd if results[guest] == FULL)
    assert refused.create(2 * MIB) == FULL
    (line,) = refused.finish()
    assert "context does not fit" in line and "--memory" in line

    first.finish()
    wait_until(lambda: second.nvml_memory()[2] == context)
    assert late.open_context() is None
    if pids != "none":
        assert late.load(context * MIB) == FULL
