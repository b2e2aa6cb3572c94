"""Which endings count as faults, and what a quarantined tenant and its operator are told."""

import contextlib
import json
import os
import signal
import time

import pytest

from tests.links.rig import LOST, NO_DEVICE, OK, refusal, run, wait_until
from tests.tenants.test_turns import start_load
from tools import vgpu
from tools.versions.channel import Channel

FAULTED = [OK, OK, "cudaErrorIllegalAddress"]


@pytest.fixture
def vm(rig):
    return rig.add("vm", f"unix:{rig.folder}/vm.sock")["server"]


def await_rest(rig, name="vm"):
    wait_until(lambda: rig.shown(name)["use"]["processes"] == 0)


def top(rig):
    return run(vgpu.program("vgpu"), "top", "--json", "--state", rig.state).stdout


def fault(rig, scenario, server, name="vm"):
    assert scenario(server, "prepare out-of-bounds sync").finish()[0] == FAULTED
    await_rest(rig, name)


def overrun(rig, scenario, server, others):
    assert scenario(server, "prepare forever sync").finish()[0][-1] == "cudaErrorLaunchTimeout"
    wait_until(lambda: rig.shown("vm")["use"]["processes"] == others)


def signal_worker(rig, scenario, server, number):
    program = scenario(server, "prepare pause allocate")
    assert program.next_results(1) == [OK]
    (running,) = rig.shown("vm")["use"]["programs"]
    os.kill(running["worker"], number)
    await_rest(rig)
    assert program.finish()[0] == [OK, LOST]


def test_a_tenant_that_keeps_faulting_is_shut_out_until_it_is_released(rig, vm, scenario):
    daemon = rig.daemon()
    rig.tenant("set", "vm", "--faults", "3")
    bystander = scenario(rig.local, "prepare pause decode")
    assert bystander.next_results(1) == [OK]
    for _ in range(3):
        assert rig.shown("vm")["quarantine"] is None
        fault(rig, scenario, vm)
    reason = rig.shown("vm")["quarantine"]
    assert reason.startswith("for 3 faults within 10m, the last being a device fault at 2")
    assert f"quarantined {reason}" in rig.tenant("list")
    assert bystander.finish() == ([OK, OK], [])

    rig.tenant("set", "vm", "--weight", "2")
    daemon.popen.kill()
    daemon.popen.wait()
    rig.daemon()
    line = refusal({"server": vm})
    assert f"vm is quarantined {reason}" in line and '"vgpu tenant release vm"' in line
    rig.tenant("release", "vm")
    assert scenario(vm, "prepare decode").finish() == ([OK, OK], [])


def test_a_release_forgets_earlier_faults(rig, vm, scenario):
    rig.daemon()
    rig.tenant("set", "vm", "--faults", "2")
    fault(rig, scenario, vm)
    rig.tenant("release", "vm")
    fault(rig, scenario, vm)
    assert rig.shown("vm")["quarantine"] is None
    fault(rig, scenario, vm)
    assert rig.shown("vm")["quarantine"]


def test_a_crash_is_a_fault_but_a_kill_or_an_exit_is_not(rig, vm, scenario):
    rig.daemon()
    rig.tenant("set", "vm", "--faults", "1")
    assert scenario(vm, "prepare unknown-instruction").finish()[0][1] != OK
    killed = scenario(vm, "prepare forever pause")
    assert killed.next_results(2) == [OK, OK]
    killed.popen.kill()
    await_rest(rig)
    for number in (signal.SIGKILL, signal.SIGTERM):
        signal_worker(rig, scenario, vm, number)
    assert rig.shown("vm")["quarantine"] is None
    signal_worker(rig, scenario, vm, signal.SIGSEGV)
    assert rig.shown("vm")["quarantine"].startswith("for a worker's crash")


def test_a_breach_of_the_protocol_is_a_fault(rig, vm):
    daemon = rig.daemon()
    rig.tenant("set", "vm", "--faults", "1")
    with contextlib.closing(Channel.request(vm)) as channel:
        channel.send("command", b"\xff" * 16)
        daemon.wait_for("the guest sent an unknown command")
        await_rest(rig)
    assert rig.shown("vm")["quarantine"].startswith("for a breach of the protocol")
    assert "vm is quarantined for a breach" in refusal({"server": vm})


def test_a_kernel_that_overruns_is_a_fault(rig, vm, scenario):
    rig.daemon()
    rig.tenant("set", "vm", "--faults", "1", "--kernel-time", "200ms")
    assert scenario(vm, "prepare forever sync").finish()[0][-1] != OK
    await_rest(rig)
    assert rig.shown("vm")["quarantine"].startswith("for a kernel that overran its time limit")
    (shown,) = [each for each in json.loads(top(rig))["tenants"] if each["name"] == "vm"]
    assert shown["quarantine"] == rig.shown("vm")["quarantine"]


def test_by_default_a_programs_own_faults_cost_only_that_program(rig, vm, scenario):
    rig.daemon()
    rig.tenant("set", "vm", "--kernel-time", "20ms")
    for _ in range(5):
        fault(rig, scenario, vm)
        overrun(rig, scenario, vm, 0)
    assert rig.shown("vm")["quarantine"] is None
    assert scenario(vm, "prepare decode").finish() == ([OK, OK], [])


def test_harm_to_other_tenants_brings_a_quarantine_that_lifts_by_itself(rig, vm, scenario):
    daemon = rig.daemon()
    healthy = scenario(vm, "prepare pause decode")
    assert healthy.next_results(1) == [OK]
    neighbour = start_load(rig, rig.local, size=200)
    rig.tenant("set", "vm", "--kernel-time", "100ms")
    for _ in range(5):
        assert rig.shown("vm")["quarantine"] is None
        overrun(rig, scenario, vm, 1)
    line = refusal({"server": vm})
    rig.tenant("set", "vm", "--kernel-time", "default")
    shown = rig.shown("vm")
    ends = time.strftime("%F %T UTC", time.gmtime(shown["quarantine_ends"]))
    reason = shown["quarantine"]
    assert reason.startswith(f"until {ends}, for harming other tenants 5 times within 10m")
    assert reason in line and reason in rig.tenant("list")
    daemon.wait_for(f"vm is quarantined {reason}")
    neighbour.popen.kill()
    assert healthy.finish() == ([OK, OK], [])

    daemon.wait_for("vm is released")
    assert rig.shown("vm")["quarantine"] is None
    assert scenario(vm, "prepare decode").finish() == ([OK, OK], [])


def test_the_listing_tells_a_stored_limit_from_the_same_default(rig, vm):
    before = rig.shown("vm")
    assert before["stored"] == [] and "faults" not in rig.tenant("list")
    rig.tenant("set", "vm", "--faults", "5", "--kernel-time", "1m")
    assert rig.shown("vm") == before | {"stored": ["kernel_time", "faults"]}
    assert "kernel-time 1m (even when alone), faults 5 (of any kind)" in rig.tenant("list")


def test_a_worker_that_does_not_heed_a_quarantine_is_killed(rig, vm, scenario):
    rig.daemon()
    assert scenario(vm, "prepare pause").next_results(1) == [OK]
    os.kill(rig.shown("vm")["use"]["programs"][0]["worker"], signal.SIGSTOP)
    rig.tenant("quarantine", "vm")
    await_rest(rig)


def test_the_default_tenant_may_fault_freely_until_it_is_given_a_limit(rig, scenario):
    rig.daemon()
    for _ in range(6):
        fault(rig, scenario, rig.local, "default")
    assert rig.shown("default")["quarantine"] is None
    rig.tenant("set", "default", "--faults", "7")
    fault(rig, scenario, rig.local, "default")
    assert "default is quarantined for 7 faults" in refusal({"server": rig.local})


def test_the_operator_can_quarantine_a_tenant_on_any_link(rig, server, scenario):
    program = scenario(server, "prepare pause allocate")
    assert program.next_results(1) == [OK]
    rig.tenant("quarantine", "vm", "--reason", 'mining "coins"')
    await_rest(rig)
    results, (line,) = program.finish()
    assert results == [OK, LOST] and 'vm is quarantined by the operator: mining "coins"' in line
    results, (line,) = scenario(server, "init").finish()
    assert results == [NO_DEVICE] and 'vm is quarantined by the operator: mining "coins"' in line
    rig.tenant("release", "vm")
    assert scenario(server, "prepare decode").finish() == ([OK, OK], [])
