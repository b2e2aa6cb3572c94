"""Unprivileged programs in a guest share the device's region."""

import contextlib
import subprocess

import pytest

from tests.vm.support import (
    OTHER_USER,
    PROBE,
    assert_api_tests_pass,
    connected,
    finish,
    probe,
    wait_until,
)
from tools import vgpu

MIB = 1 << 20
both_mappings = pytest.mark.parametrize("mapping", ["sysfs", "module"])


def test_the_guest_has_no_network_or_vsock_device(link):
    assert link.guest.run("ls /sys/class/net").split() == ["lo"]
    disk, console = "0x0002", "0x0003"
    assert set(link.guest.run("cat /sys/bus/virtio/devices/*/device").split()) == {disk, console}


@both_mappings
def test_the_api_tests_pass(link, mapping, subtests):
    assert_api_tests_pass(link.guest, subtests, with_models=mapping == "module")


@both_mappings
def test_eight_processes_compute_at_once(link):
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context(connected(link.guest, "compute")) for _ in range(8)]
        wait_until(lambda: len(link.daemon.children()) == 8)
        for program in programs:
            program.send("\n")
        assert [finish(program) for program in programs] == ["correct"] * 8


@both_mappings
def test_a_slice_is_cleared_when_its_process_ends(link):
    def slices_are_clear():
        with link.host.region.open("rb") as region:
            region.seek(2 * MIB)
            return all(piece == bytes(MIB) for piece in iter(lambda: region.read(MIB), b""))

    with connected(link.guest, "compute") as program:
        assert not slices_are_clear()
        assert finish(program) == "correct"
    wait_until(lambda: not link.daemon.children() and slices_are_clear())


@pytest.mark.parametrize(("mapping", "named", "other"), [("sysfs", 256, 0), ("module", 8, 8)])
def test_only_the_named_user_reaches_more_than_a_slice(link, named, other):
    assert probe(link.guest, "reach") == f"reached {named} MiB"
    with connected(link.guest, "compute") as neighbour:
        assert probe(link.guest, "reach", OTHER_USER) == f"reached {other} MiB"
        assert probe(link.guest, "compute", OTHER_USER) == "correct"
        assert finish(neighbour) == "correct"


@both_mappings
def test_a_program_pins_128_mib_that_no_other_user_reaches(link):
    with connected(link.guest, "pin") as program:
        program.send("\n")
        program.wait_for("pinned\n")
        assert probe(link.guest, "junk", OTHER_USER) in ("reached 0 MiB", "reached 8 MiB")
        assert finish(program) == "pinned\ncorrect"


@pytest.mark.parametrize("mapping", ["module"])
def test_with_the_module_junk_spares_the_guests_other_processes(link):
    with connected(link.guest, "compute") as neighbour:
        assert probe(link.guest, "junk") == "reached 8 MiB"
        assert finish(neighbour) == "correct"
    assert probe(link.guest, "compute") == "correct"


def test_a_region_full_of_junk_harms_only_its_own_guest(link):
    command = [*vgpu.run_with(server=link.host.local_address), PROBE, "compute"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, **pipes) as other_tenant,
        connected(link.guest, "wait") as neighbour,
    ):
        assert other_tenant.stdout.readline() == "connected\n"
        assert probe(link.guest, "junk") == "reached 256 MiB"
        link.daemon.wait_for("the header was overwritten")
        neighbour.send("\n")
        assert neighbour.wait() == 1, neighbour.output()
        assert other_tenant.communicate("\n", timeout=60)[0] == "correct\n"
    assert probe(link.guest, "compute") == "correct"
    assert link.daemon.status() is None and link.agent.status() is None
