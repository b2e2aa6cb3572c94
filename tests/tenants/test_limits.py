"""The limits on processes and on the rate of calls."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.links.rig import NO_DEVICE, OK, refusal, run, wait_until
from tools import vgpu
from tools.project import build_dir


def is_relay(pid):
    try:
        return "relay" in Path(f"/proc/{pid}/comm").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_process_beyond_the_limit_is_told_why_and_the_others_go_on(rig, server, scenario):
    rig.tenant("set", "vm", "--processes", "2")
    running = [scenario(server, "prepare pause decode") for _ in range(2)]
    assert [program.next_results(1) for program in running] == [[OK], [OK]]
    results, (line,) = scenario(server, "init").finish()
    assert results == [NO_DEVICE]
    assert "vm is at its process limit of 2" in line and "vgpu tenant set vm --processes" in line
    assert scenario(rig.local, "init").finish() == ([OK], [])

    rig.tenant("set", "vm", "--processes", "3")
    assert scenario(server, "init").finish() == ([OK], [])
    rig.tenant("set", "vm", "--processes", "1")
    assert [program.finish() for program in running] == [([OK, OK], [])] * 2


def test_a_process_that_has_just_ended_leaves_its_place_to_the_next(rig, server):
    rig.tenant("set", "vm", "--processes", "1")
    # "vgpu run" itself connects and leaves just before each program does.
    for _ in range(5):
        result = run(*vgpu.run_with(server=server), build_dir() / "tests/scenario", "allocate")
        assert (result.stdout, result.stderr) == (f"allocate: {OK}\n", "")


def test_a_relay_that_outlasts_its_worker_keeps_its_place_until_quarantine(rig, tls, scenario):
    daemon = rig.daemon()
    server = rig.agent(rig.add("vm", tls))[1]
    rig.tenant("set", "vm", "--processes", "1")
    assert scenario(server, "init pause").next_results(1) == [OK]
    (program,) = rig.shown("vm")["use"]["programs"]
    # The agent's own first connection has a relay too, for a moment.
    wait_until(lambda: sum(map(is_relay, daemon.children())) == 1)
    (relay,) = filter(is_relay, daemon.children())
    os.kill(relay, signal.SIGSTOP)
    os.kill(program["worker"], signal.SIGKILL)
    wait_until(lambda: rig.shown("vm")["use"]["processes"] == 0)
    assert "process limit" in refusal({"server": server})
    rig.tenant("quarantine", "vm")
    wait_until(lambda: relay not in daemon.children())


def test_the_call_rate_slows_all_of_a_tenants_processes_together(rig, scenario):
    rate, calls, count = 100, 30, 3
    rig.daemon()
    server = rig.add("vm", f"unix:{rig.folder}/vm.sock")["server"]
    rig.tenant("set", "vm", "--call-rate", str(rate))
    began = time.monotonic()
    programs = [scenario(server, "allocate " * calls) for _ in range(count)]
    assert [program.finish() for program in programs] == [([OK] * calls, [])] * count
    # A lower bound, which load cannot break. A tenth of a second's calls may come at once.
    assert time.monotonic() - began >= count * calls / rate - 0.11


def test_a_slowed_tenant_is_still_discovered_and_is_freed_at_once(rig, scenario):
    rig.daemon()
    server = rig.add("vm", f"unix:{rig.folder}/vm.sock")["server"]
    rig.tenant("set", "vm", "--call-rate", "1")
    slowed = scenario(server, "init " + "allocate " * 200)
    assert slowed.next_results(1) == [OK]
    assert scenario(rig.local, "prepare decode").finish() == ([OK, OK], [])
    wait_until(lambda: rig.shown("vm")["use"]["processes"] == 1)
    with pytest.raises(subprocess.TimeoutExpired):
        slowed.popen.wait(0.5)
    rig.tenant("set", "vm", "--call-rate", "none")
    assert slowed.finish() == ([OK] * 200, [])
