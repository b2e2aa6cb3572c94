"""A thread that waits for the host holds up no other, whatever that one does meanwhile."""

import os
import subprocess

from tools import vgpu
from tools.project import build_dir

CASES, CASES_OF_SHARED_MEMORY = 44, 8
# So that a pointer which is kept across a wait finds rubbish.
SPOIL_FREED_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}


def cases_passed(rig, address):
    command = [*vgpu.run_with(server=address), build_dir() / "tests/slow_calls"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, text=True, env=os.environ | SPOIL_FREED_MEMORY, **pipes
    ) as program:
        assert program.stdout.readline() == "ready\n"
        (shown,) = rig.shown("default")["use"]["programs"]
        output, errors = program.communicate(f"{shown['worker']}\n", timeout=120)
    assert (program.returncode, errors) == (0, "")
    return int(output)


def test_other_threads_go_on_while_a_call_waits_for_a_stopped_worker(rig):
    rig.daemon()
    assert cases_passed(rig, rig.local) == CASES + CASES_OF_SHARED_MEMORY


def test_they_go_on_through_an_agent_too(rig, host_address):
    rig.daemon("--listen", host_address)
    assert cases_passed(rig, rig.agent({"server": host_address})[1]) >= CASES
