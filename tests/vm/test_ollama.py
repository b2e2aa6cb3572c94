"""Unmodified Ollama in a guest uses the host's device, and gives the CPU's numbers."""

import pytest

from tools import vgpu
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.ollama.round_trips import PER_TOKEN, usual_round_trips
from tools.vm.ollama import THROUGH_VGPU, serve_in

TOKENS = 12


@pytest.mark.parametrize(("mapping", "engine"), [("sysfs", "ollama"), ("module", "llama.cpp")])
def test_gives_the_cpus_numbers(link, cpus, engine, during_test):
    trace = f"/tmp/{engine}.trace"
    device = during_test(
        serve_in(link.guest, ["env", f"VGPU_TRACE={trace}", *THROUGH_VGPU], engine)
    )
    assert " library=CUDA " in device.log().device_line()
    assert " pci_id=0000:00:05.0 " in device.log().device_line()
    owners = link.guest.run("for pid in $(pidof ollama); do stat -c %U /proc/$pid; done")
    assert set(owners.split()) == {"user"}

    for kind, length in (("F16", 250), ("Q4_K_M", 5)):
        model = seeded.model_name(kind, 64)
        result = compare(device.client, cpus[engine].client, model, seeded.prompt(length), TOKENS)
        print(result)
        assert require_offload(device.log()) == 3
        assert result.agrees, str(result)
        assert len(result.differences) == TOKENS
    assert link.daemon.children(), "the model is loaded in a worker on the host"
    assert vgpu.messages(device.log().text) == []
    # Only these lines, as the serial port is slow.
    calls = link.guest.run(f"grep -oE 'cudaGraphLaunch|round_trips=[1-9][0-9]*' {trace}")
    assert usual_round_trips(calls, TOKENS) == PER_TOKEN[engine]
