"""Programs work over a stream, and each end survives the other's absence."""

import os
import signal
import stat
from pathlib import Path

from tests.links.rig import LOST, NO_DEVICE, OK, run, wait_until, workers
from tools import vgpu
from tools.project import build_dir

WORKS = ([OK, OK], [])
CUT_OFF_SECONDS = 5


def test_the_api_tests_pass(rig, way):
    rig.tenant("set", "vm", "--faults", "none")
    daemon = rig.daemon()
    agent, address = rig.agent(way)
    programs = [each for each in build_dir().glob("tests/api/api_*") if each.is_file()]
    assert programs
    for program in programs:
        result = run(*vgpu.run_with(server=address), program)
        assert result.returncode == 0, result.stdout + result.stderr
        assert "SKIPPED" not in result.stdout + result.stderr
    wait_until(lambda: not daemon.children() and not agent.children())
    assert "dropped" not in daemon.output() + agent.output()


def test_a_decode_step_is_one_round_trip(rig, way, scenario):
    rig.daemon()
    program = scenario(rig.agent(way)[1], "prepare decode decode")
    assert program.finish() == ([OK] * 3, [])
    assert program.round_trips()[-1] == 1


def test_eight_programs_run_at_once(rig, way, scenario):
    daemon = rig.daemon()
    _, address = rig.agent(way)
    programs = [scenario(address, "prepare pause" + " decode" * 50) for _ in range(8)]
    assert [program.next_results(1) for program in programs] == [[OK]] * 8
    assert len(workers(daemon)) == 8
    for program in programs:
        print(file=program.popen.stdin, flush=True)
    assert [program.finish() for program in programs] == [([OK] * 51, [])] * 8


def test_the_agent_may_start_before_the_daemon(rig, way, scenario):
    _, address = rig.agent(way)
    program = scenario(address, "init pause prepare decode")
    assert program.next_results(1) == [NO_DEVICE]
    rig.daemon()
    results, (line,) = program.finish()
    assert results == [OK] * 3
    assert f"cannot reach {way['server']}" in line and "vgpud is not running" in line


def start_waiting(scenario, address):
    program = scenario(address, "prepare forever sync")
    assert program.next_results(2) == [OK, OK]
    return program


def assert_cut_off(program):
    program.popen.wait(CUT_OFF_SECONDS)
    results, (line,) = program.finish()
    assert results == [LOST]
    assert "lost the GPU" in line


def test_a_restarted_daemon_cuts_off_old_programs_and_serves_new_ones(rig, way, scenario):
    daemon = rig.daemon()
    _, address = rig.agent(way)
    for how in (signal.SIGKILL, signal.SIGTERM):
        program = start_waiting(scenario, address)
        daemon.popen.send_signal(how)
        assert_cut_off(program)
        daemon.popen.wait()
        daemon = rig.daemon()
        assert scenario(address, "prepare decode").finish() == WORKS


def test_a_restarted_agent_cuts_off_old_programs_and_serves_new_ones(rig, way, scenario):
    daemon = rig.daemon()
    agent, address = rig.agent(way)
    for how in (signal.SIGKILL, signal.SIGTERM):
        program = start_waiting(scenario, address)
        agent.popen.send_signal(how)
        assert_cut_off(program)
        wait_until(lambda: not daemon.children(), CUT_OFF_SECONDS)
        agent.popen.wait()
        agent, _ = rig.agent(way)
        assert scenario(address, "prepare decode").finish() == WORKS


def test_a_killed_program_leaves_nothing_at_either_end(rig, way, scenario):
    daemon = rig.daemon()
    agent, address = rig.agent(way)
    program = start_waiting(scenario, address)
    assert daemon.children() and agent.children()
    program.popen.kill()
    wait_until(lambda: not daemon.children() and not agent.children(), CUT_OFF_SECONDS)


def test_an_agent_reads_its_key_file_anew_and_keeps_the_last_good_key(rig, tls, scenario):
    way = rig.add("vm", tls)
    rig.daemon()
    _, address = rig.agent(way)
    way["key"].write_text(rig.tenant("key", "vm", "--new"))
    assert scenario(address, "prepare decode").finish() == WORKS
    way["key"].write_text("")
    assert scenario(address, "prepare decode").finish() == WORKS


def test_the_agents_socket_is_open_to_every_user_whatever_the_umask(rig, way):
    previous = os.umask(0o077)
    try:
        _, address = rig.agent(way)
    finally:
        os.umask(previous)
    path = Path(address.removeprefix("unix:"))
    assert path.stat().st_mode & stat.S_IWOTH and path.parent.stat().st_mode & stat.S_IXOTH


def test_vgpu_run_brings_its_own_agent_and_leaves_nothing(rig, tls):
    way = rig.add("vm", tls)
    daemon = rig.daemon()
    scratch = rig.folder / "tmp"
    scratch.mkdir()
    script = ["sh", "-c", '"$0" prepare decode; exit 7', build_dir() / "tests/scenario"]
    result = run(*vgpu.run_with(**way), *script, env=os.environ | {"TMPDIR": str(scratch)})
    assert (result.returncode, result.stderr) == (7, "")
    assert result.stdout == f"prepare: {OK}\ndecode: {OK}\n"
    assert not list(scratch.iterdir())
    wait_until(lambda: not daemon.children())
