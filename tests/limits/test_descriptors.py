"""Whichever descriptor is the one too many, the error says so, and service resumes with room."""

import contextlib
import itertools
import json
import os
import re
import resource

import pytest

from tests.links.rig import OK, assert_reaches, run, wait_until
from tools import vgpu
from tools.process import background, free_port
from tools.project import HarnessError

CAUSE = "open files"
# The standard streams, and one for the loader.
FEWEST = 4


def limited(count):
    return ["prlimit", f"--nofile={count}"]


def sweep(*command, after_failure=lambda: None, **options):
    """Runs it with ever more descriptors until it works. Returns how often it did not."""
    for count in range(FEWEST, 64):
        result = run(*limited(count), *command, **options)
        if result.returncode == 0:
            return count - FEWEST
        assert 0 < result.returncode < 128 and CAUSE in result.stderr, (count, result.stderr)
        after_failure()
    pytest.fail(result.stderr)


def test_a_change_of_tenants_is_whole_or_absent(rig):
    rig.tenant("add", "vm", "--weight", "2")
    rig.daemon()
    key = rig.tenant("key", "vm")

    def check():
        assert rig.tenant("key", "vm") == key
        assert len(json.loads(rig.tenant("list", "--json"))["tenants"]) == 2

    change = ["tenant", "set", "vm", "--weight", "3", "--state", rig.state]
    assert sweep(vgpu.program("vgpu"), *change, after_failure=check)


@pytest.mark.parametrize(
    "words",
    [
        "top --interval 10ms --state {state}",
        "smi --server {server}",
        "run --server {server} true",
        "run --backend null true",
    ],
)
def test_the_command_names_the_cause(rig, words):
    rig.daemon()
    assert sweep(vgpu.program("vgpu"), *words.format(state=rig.state, server=rig.local).split())


def sweep_start(rig, command):
    for count in range(FEWEST, 64):
        with background([*limited(count), *command], rig.folder / "start.log") as server:
            with contextlib.suppress(HarnessError):
                server.wait_for("listening on")
            if server.status() is None:
                return count - FEWEST
            assert server.status() == 1 and CAUSE in server.output(), (count, server.output())
    pytest.fail(server.output())


def test_vgpud_says_why_it_cannot_start(rig):
    rig.tenant("add", "vm")
    key = rig.tenant("key", "vm")
    assert sweep_start(rig, rig.daemon_command("--metrics", f"127.0.0.1:{free_port()}"))
    assert rig.tenant("key", "vm") == key


def test_the_agent_says_why_it_cannot_start(rig):
    options = ["--server", rig.local, "--listen", f"unix:{rig.folder}/agent.sock"]
    assert sweep_start(rig, [vgpu.program("vgpu"), "agent", *options])


@contextlib.contextmanager
def leaving(server, spare):
    """Lowers a running server's limit to what it has open and so many more."""
    pid = server.popen.pid
    taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = (number for number in itertools.count() if number not in taken)
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    limit = next(itertools.islice(free, spare, None))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limits[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


def sweep_running(server, address, scenario, spares=range(32)):
    """New programs are told why they are refused, and one that is running goes on."""
    running = scenario(address, "prepare pause decode")
    assert running.next_results(1) == [OK]
    for spare in spares:
        with leaving(server, spare):
            results, errors = scenario(address, "init").finish()
        if results == [OK]:
            break
        assert re.search(f"{CAUSE}|log says why", errors[0]), (spare, errors, server.output())
        assert CAUSE in errors[0] + server.output(), (spare, errors, server.output())
    assert_reaches({"server": address})
    assert running.finish() == ([OK, OK], [])
    return spare


def test_a_running_vgpud_refuses_with_the_reason(rig, scenario):
    assert sweep_running(rig.daemon(), rig.local, scenario)


def test_a_running_agent_refuses_with_the_reason(rig, host_address, scenario):
    rig.daemon("--listen", host_address)
    # The PCI agent waits over a second for room before each refusal.
    refusals = sweep_running(*rig.agent({"server": host_address}), scenario, spares=(0, 8))
    # Over a stream, each program's process has the agent's own descriptors to reuse.
    assert refusals or host_address.startswith("unix:")


def test_a_change_that_vgpud_cannot_read_is_kept_and_said_to_be_waiting(rig):
    daemon = rig.daemon()
    with leaving(daemon, 0):
        result = rig.try_tenant("add", "vm", "--listen", f"unix:{rig.folder}/vm.sock")
    assert result.returncode == 1 and "is saved" in result.stderr and CAUSE in result.stderr
    wait_until((rig.folder / "vm.sock").exists)
