"""A region of three small slices, in another slot than the usual one."""

import contextlib

import pytest

from tests.vm.support import BIG_MODEL, SMALL_REGION, connected, finish, probe, refusal, wait_until
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.vm.link import agent, prepare_host
from tools.vm.machine import boot
from tools.vm.ollama import THROUGH_VGPU, serve_in


@pytest.fixture(scope="module")
def machine(images, tmp_path_factory):
    with prepare_host(SMALL_REGION) as host:
        device = [word.replace("addr=05.0", "addr=0a.0") for word in host.qemu_arguments()]
        with boot(images, tmp_path_factory.mktemp("guest"), device) as guest:
            yield host, guest


@pytest.fixture
def daemon(machine, during_test, tmp_path):
    return during_test(machine[0].daemon(tmp_path / "vgpud.log"))


@pytest.fixture
def guest(machine, daemon, during_test):
    during_test(contextlib.nullcontext(machine[1]))
    during_test(agent(machine[1])).wait_for("using pci:")
    return machine[1]


def test_the_address_follows_the_slot(guest):
    assert {word.lower()[-12:] for word in probe(guest, "address").split()} == {"0000:00:0a.0"}


def test_a_model_far_bigger_than_the_region_loads(guest, cpu, during_test):
    assert probe(guest, "reach") == f"reached {SMALL_REGION >> 20} MiB"
    device = during_test(serve_in(guest, THROUGH_VGPU))
    result = compare(device.client, cpu.client, BIG_MODEL, seeded.prompt(5), 4)
    assert require_offload(device.log()) == 3
    assert device.client.gpu_bytes(BIG_MODEL) > 4 * SMALL_REGION
    assert result.agrees, str(result)


def test_a_full_region_is_named_and_has_room_once_a_program_ends(guest, daemon):
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context(connected(guest, "compute")) for _ in range(3)]
        line = refusal(guest)
        assert "region is full" in line and "larger size" in line
        assert finish(programs.pop()) == "correct"
        wait_until(lambda: len(daemon.children()) == 2)
        assert probe(guest, "compute") == "correct"
        assert [finish(program) for program in programs] == ["correct"] * 2
