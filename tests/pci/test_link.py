"""Real programs over the PCI link, and what happens when either end fails."""

import os
import signal
import subprocess
import time

import pytest

from tests.links.rig import wait_until
from tools import vgpu
from tools.project import ROOT, build_dir

CUT_OFF = "CUDA_ERROR_DEVICE_UNAVAILABLE"
API_TOPICS = sorted(path.stem for path in (ROOT / "tests/api").glob("*.c"))


def stop(process, how):
    process.popen.send_signal(how)
    process.popen.wait(30)


@pytest.mark.parametrize("topic", API_TOPICS)
def test_the_api_tests_pass(running, topic):
    result = subprocess.run(
        [build_dir() / f"tests/api/api_{topic}"],
        env=running.environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    output = result.stdout + result.stderr
    assert result.returncode == 0 and "PASSED" in output and "SKIPPED" not in output, output


def test_a_copy_may_be_far_bigger_than_the_region(link):
    link.start_host(mebibytes=8)
    link.start_agent()
    assert link.copier(mebibytes=200).finish() == ("intact", "")


def test_fifteen_programs_share_the_region_and_the_next_is_told_it_is_full(running):
    programs = [running.copier(mebibytes=6).ready() for _ in range(15)]
    running.assert_refuses("the PCI region is full: all 15 slices of its 256 MiB")
    assert programs.pop().finish() == ("intact", "")
    running.assert_works()
    for program in programs:
        print(file=program.popen.stdin, flush=True)
    assert [program.finish() for program in programs] == [("intact", "")] * 14


def test_private_agents_share_the_device_with_the_systems(running):
    private = vgpu.run_with(server=f"pci:{running.file}")
    programs = [running.copier(launcher=launcher) for launcher in [private, private, ()] * 2]
    for program in programs:
        program.ready()
    assert len(running.host.children()) == 6
    assert [program.finish() for program in programs] == [("intact", "")] * 6


def test_a_killed_program_leaves_no_worker_and_no_bytes(running):
    program = running.copier().ready()
    with running.file.open("rb") as file:

        def slice_is_blank():
            return os.pread(file.fileno(), 16 << 20, 2 << 20) == bytes(16 << 20)

        assert running.host.children() and not slice_is_blank()
        program.popen.kill()
        wait_until(lambda: not running.host.children() and slice_is_blank())


@pytest.mark.parametrize("host_runs", [True, False])
@pytest.mark.parametrize("change", ["remove vm", "set vm --listen unix:{}/vm.sock"])
def test_a_tenant_that_loses_its_file_leaves_no_bytes_and_cannot_reach_the_next(
    link, host_runs, change
):
    state = ["--state", link.folder / "state"]
    tenant = [vgpu.program("vgpu"), "tenant", *state]
    subprocess.run([*tenant, "add", "vm", "--listen", f"pci:{link.file}"], check=True)
    link.file.write_bytes(bytes(8 << 20))
    host = link.start("vgpud", *state, "--backend", "software", "--listen", f"unix:{link.folder}/s")
    host.wait_for("listening on pci:")
    link.start_agent()
    link.copier().ready()
    if not host_runs:
        stop(host, signal.SIGTERM)
    assert link.file.read_bytes()[2 << 20 :] != bytes(6 << 20)
    with link.file.open("r+b", buffering=0) as old_vm:
        subprocess.run([*tenant, *change.format(link.folder).split()], check=True)
        assert old_vm.read()[2 << 20 :] == bytes(6 << 20)
        os.pwrite(old_vm.fileno(), b"still here", 2 << 20)
    assert link.file.read_bytes()[2 << 20 :] == bytes(6 << 20)


def test_the_agent_may_start_first(link):
    link.start_agent()
    link.assert_refuses("does not exist. Either vgpud")
    link.file.touch()
    os.truncate(link.file, 16 << 20)
    link.assert_refuses("does not carry vgpu's header")
    assert link.file.read_bytes() == bytes(16 << 20)
    link.start_host()
    link.assert_works()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_new_programs_work_after_the_host_restarts(running, how):
    old = running.copier().ready()
    stop(running.host, how)
    running.assert_refuses("vgpud is not running on the host")
    running.start_host()
    running.assert_works()
    assert old.finish()[0] == CUT_OFF


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_new_programs_work_after_the_agent_restarts(running, how):
    old = running.copier().ready()
    stop(running.agent, how)
    running.start_agent()
    young = running.copier().ready()
    assert young.finish() == ("intact", "")
    # Until then, a killed agent's program may still get a quick answer from its worker.
    wait_until(lambda: not running.host.children())
    assert old.finish()[0] == CUT_OFF


def test_programs_outlast_a_paused_guest_and_wait_for_a_stopped_host(running):
    first, second = running.copier().ready(), running.copier().ready()
    host = [running.host.popen.pid, *running.host.children()]
    running.agent.popen.send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    running.agent.popen.send_signal(signal.SIGCONT)
    assert len(running.host.children()) == 2

    for pid in host:
        os.kill(pid, signal.SIGSTOP)
    print(file=first.popen.stdin, flush=True)
    assert "host has stopped answering" in first.popen.stderr.readline()
    for pid in host:
        os.kill(pid, signal.SIGCONT)
    assert first.finish() == ("intact", "")
    running.agent.wait_for("it is back")
    assert second.finish() == ("intact", "")


def test_a_host_that_is_killed_while_stopped_is_not_waited_for(running):
    program = running.copier().ready()
    for pid in [running.host.popen.pid, *running.host.children()]:
        os.kill(pid, signal.SIGSTOP)
    print(file=program.popen.stdin, flush=True)
    stop(running.host, signal.SIGKILL)
    result, errors = program.finish()
    assert result == CUT_OFF and "vgpud has ended" in errors


def test_the_next_agent_disowns_a_killed_agents_slices_and_no_others(running):
    private = running.copier(launcher=vgpu.run_with(server=f"pci:{running.file}")).ready()
    kept = running.host.children()
    abandoned = running.copier().ready()
    stop(running.agent, signal.SIGKILL)
    running.start_agent()
    wait_until(lambda: running.host.children() == kept)
    assert abandoned.finish()[0] == CUT_OFF
    assert private.finish() == ("intact", "")


@pytest.mark.parametrize("junk", [bytes, os.urandom])
def test_junk_cuts_off_the_programs_and_new_ones_work(link, junk):
    link.start_host(mebibytes=16)
    link.start_agent()
    old = link.copier().ready()
    with link.file.open("r+b", buffering=0) as file:
        for _ in range(3):
            os.pwrite(file.fileno(), junk(16 << 20), 0)
    link.agent.wait_for("cut off a program")
    assert old.finish()[0] == CUT_OFF
    link.assert_works()
    assert "the header was overwritten" in link.host.output()
