"""A guest in lockdown with no device. Its vsock is a loopback, with vgpud at the other end."""

import contextlib
import signal

import pytest

from tests.vm.support import (
    DEADLINE,
    assert_api_tests_pass,
    connected,
    probe,
    refusal,
    within,
)
from tools.vm.link import agent
from tools.vm.machine import ROOT_USER, boot

LOOPBACK = "vsock:1:7000"


@pytest.fixture(scope="module")
def machine(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    # Each call passes through four processes, and waking another emulated processor is slow.
    with boot(images, folder, kernel_options="lockdown=integrity", processors=1) as guest:
        assert "Kernel is locked down" in guest.run("dmesg", ROOT_USER)
        guest.run("modprobe vsock_loopback", ROOT_USER)
        yield guest


@pytest.fixture
def guest(machine, during_test):
    return during_test(contextlib.nullcontext(machine))


@pytest.fixture
def start_daemon(guest, during_test):
    def start():
        script = f"exec vgpud --state /run/state --backend software --listen {LOOPBACK}"
        daemon = during_test(guest.start(script, ROOT_USER))
        daemon.wait_for("listening on vsock:")
        return daemon

    return start


def test_a_missing_device_is_named_with_its_remedy(guest, during_test):
    running = during_test(agent(guest))
    for message in (running.wait_for(".*ivshmem.*\n")[0], refusal(guest)):
        assert "no ivshmem device" in message and "vgpu config qemu" in message


def test_the_api_tests_pass(guest, start_daemon, during_test, subtests):
    assert "the sandbox lacks" not in start_daemon().output()
    during_test(agent(guest, LOOPBACK))
    assert_api_tests_pass(guest, subtests)


def test_vgpu_run_starts_an_agent_of_its_own(guest, start_daemon):
    start_daemon()
    output = guest.run(f"vgpu run --server {LOOPBACK} -- probe compute </dev/null")
    assert output.endswith("connected\ncorrect\n")


def test_vgpud_can_start_late_and_restart(guest, start_daemon, during_test):
    during_test(agent(guest, LOOPBACK))
    assert LOOPBACK in refusal(guest)
    daemon = start_daemon()
    program = during_test(connected(guest, "wait"))
    program.send("\n")
    with within(DEADLINE):
        daemon.signal(signal.SIGKILL)
        assert program.wait(60) == 1
    start_daemon()
    assert probe(guest, "compute") == "correct"
