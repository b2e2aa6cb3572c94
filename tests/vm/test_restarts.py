"""The guest, the agent and vgpud start in any order, and each can end under the others."""

import signal
import time

import pytest

from tests.vm.support import (
    DEADLINE,
    OTHER_USER,
    connected,
    finish,
    probe,
    refusal,
    wait_until,
    within,
)
from tools import vgpu
from tools.vm.images import MODULE
from tools.vm.link import agent, prepare_host
from tools.vm.machine import ROOT_USER, boot

both_endings = pytest.mark.parametrize(
    "ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"]
)


def start_work(guest, during_test):
    program = during_test(connected(guest, "wait"))
    program.send("\n")
    return program


def assert_cut_off(program):
    assert program.wait(60) == 1
    assert "cudaErrorDevicesUnavailable" in program.output()
    assert len(vgpu.messages(program.output())) == 1


def test_the_guest_and_its_agent_can_start_before_vgpud(images, during_test, tmp_path):
    host = during_test(prepare_host())
    guest = during_test(boot(images, tmp_path, host.qemu_arguments()))
    guest.run(f"insmod {MODULE}", ROOT_USER)
    running = during_test(agent(guest))
    assert "vgpud is not running" in refusal(guest)
    during_test(host.daemon(tmp_path / "vgpud.log"))
    assert probe(guest, "compute") == "correct"
    running.wait_for("by the vgpu_guest module")


def test_vgpud_can_start_first_and_a_killed_vm_loses_its_workers(images, during_test, tmp_path):
    host = during_test(prepare_host())
    daemon = during_test(host.daemon(tmp_path / "vgpud.log"))
    guest = during_test(boot(images, tmp_path, host.qemu_arguments()))
    during_test(agent(guest))
    assert probe(guest, "compute") == "correct"
    start_work(guest, during_test)
    during_test(connected(guest, "compute"))
    wait_until(lambda: len(daemon.children()) == 2)
    with within(1):
        guest.qemu.popen.kill()
        wait_until(lambda: not daemon.children())
    assert daemon.status() is None


@both_endings
def test_vgpud_can_restart(link, ending, during_test, tmp_path):
    program = start_work(link.guest, during_test)
    with within(DEADLINE):
        link.daemon.popen.send_signal(ending)
        assert_cut_off(program)
    assert "vgpud is not running" in refusal(link.guest)
    during_test(link.host.daemon(tmp_path / "again.log"))
    assert probe(link.guest, "compute") == "correct"


def test_a_quick_restart_of_vgpud_still_cuts_programs_off(link, during_test, tmp_path):
    program = start_work(link.guest, during_test)
    with within(DEADLINE):
        link.daemon.popen.kill()
        link.daemon.popen.wait()
        during_test(link.host.daemon(tmp_path / "again.log"))
        assert_cut_off(program)
    assert probe(link.guest, "compute") == "correct"


@both_endings
@pytest.mark.parametrize("mapping", ["sysfs", "module"])
def test_the_agent_can_restart(link, ending, during_test):
    program = start_work(link.guest, during_test)
    with within(DEADLINE):
        link.agent.signal(ending)
        assert_cut_off(program)
    link.agent.wait()
    during_test(agent(link.guest))
    assert probe(link.guest, "compute") == "correct"
    wait_until(lambda: not link.daemon.children())


def test_a_paused_vm_keeps_its_programs(link, during_test):
    busy = start_work(link.guest, during_test)
    with connected(link.guest, "compute", OTHER_USER) as pumped:
        link.guest.tell_qemu("stop")
        try:
            time.sleep(5.5)
            assert len(link.daemon.children()) == 2
        finally:
            link.guest.tell_qemu("cont")
        assert finish(pumped) == "correct"
    assert busy.status() is None and busy.output() == "connected\n"


def test_a_vm_that_is_reset_frees_its_workers_when_its_agent_starts(link, during_test):
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    first_boot = link.guest.run(boot_id)
    start_work(link.guest, during_test)
    link.guest.reboot()
    assert link.guest.run(boot_id) != first_boot
    assert link.daemon.children()
    during_test(agent(link.guest))
    wait_until(lambda: not link.daemon.children())
    assert probe(link.guest, "compute") == "correct"
