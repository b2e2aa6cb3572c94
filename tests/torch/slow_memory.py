"""A quota reaches PyTorch as its own error, from which a program recovers."""

import pytest

from tools import pytorch, vgpu

MIB = 1 << 20


@pytest.mark.parametrize("expandable", [False, True])
def test_a_full_quota_is_an_out_of_memory_error(rig, monkeypatch, expandable):
    for name, value in pytorch.CAPABILITY.items():
        monkeypatch.setenv(name, value)
    way = rig.add("vm", f"unix:{rig.folder}/vm.sock")
    rig.tenant("set", "vm", "--memory", "256M")
    rig.daemon()
    settings = {"PYTORCH_ALLOC_CONF": "expandable_segments:True"} if expandable else {}
    result = pytorch.on_software("memory.py", launcher=vgpu.run_with(**way), environment=settings)
    assert result.returncode == 0, result.stderr
    report = pytorch.reports(result.stdout)["memory"]
    assert "total capacity of 256.00 MiB" in report["refusal"]
    assert report["expandable"] == expandable
    assert report["ends"] in (list(range(7)), list(range(8)))
    assert report["total"] == 256 * MIB and report["free"] >= 224 * MIB
    assert report["sum"] == 499500
    messages = vgpu.messages(result.stderr)
    assert messages and all("quota" in line for line in messages)
