"""Workers that vgpud starts before they are asked for."""

import contextlib
import os
import signal
import time
from pathlib import Path

from tests.links.rig import OK, wait_until, workers
from tests.sandbox.site import status_of


def sleeps(pid):
    """How often its threads have been woken."""
    threads = [status_of(f"{pid}/task/{each.name}") for each in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int(*each["voluntary_ctxt_switches"]) for each in threads)


def waiting(daemon, count=1, other_than=()):
    """Returns them once there are this many, all confined."""
    found = []

    def look():
        found[:] = daemon.ready_workers()
        with contextlib.suppress(OSError):
            confined = all(status_of(pid)["Seccomp"] == ["2"] for pid in found)
            return len(found) == count and confined and not set(found) & set(other_than)

    wait_until(look)
    return found


def served_by(daemon, scenario, address):
    """The worker that a new program gets, which goes on running."""
    before = set(workers(daemon))
    assert scenario(address, "prepare decode pause").next_results(2) == [OK, OK]
    (worker,) = set(workers(daemon)) - before
    return worker


def test_a_program_gets_the_waiting_worker_and_another_takes_its_place(rig, scenario):
    rig.tenant("set", "default", "--processes", "1")
    daemon = rig.daemon()
    (first,) = waiting(daemon)
    assert served_by(daemon, scenario, rig.local) == first
    waiting(daemon, other_than=[first])


def test_a_waiting_worker_has_started_its_driver_and_sleeps(site):
    site.tell_driver("attempts", ["memfd cuda"])
    daemon = site.daemon("--ready-workers", "1")
    daemon.wait_for("(?s)trespasser: 1.*trespasser: 1")  # The first is the probe.
    (worker,) = waiting(daemon)

    def stays_asleep():
        before = sleeps(worker)
        time.sleep(0.25)
        return sleeps(worker) == before and status_of(worker)["State"][0] == "S"

    wait_until(stays_asleep)


def test_only_the_tenants_last_active_have_one(rig, scenario):
    addresses = [rig.add(name, f"unix:{rig.folder}/{name}.sock")["server"] for name in "abc"]
    daemon = rig.daemon("--ready-workers", "2")
    at_start = waiting(daemon, 2)
    for address in addresses[1:]:
        assert served_by(daemon, scenario, address) not in at_start
    later = waiting(daemon, 2, other_than=at_start)
    assert {served_by(daemon, scenario, address) for address in addresses[1:]} == set(later)


def test_an_unused_one_ends(rig, scenario):
    daemon = rig.daemon("--ready-seconds", "1")
    waiting(daemon)
    waiting(daemon, 0)
    served_by(daemon, scenario, rig.local)
    waiting(daemon)


def test_they_can_be_switched_off(rig, scenario):
    daemon = rig.daemon("--ready-workers", "0")
    worker = served_by(daemon, scenario, rig.local)
    assert Path(f"/proc/{worker}/cmdline").read_text().split("\0")[1] == "serve"
    assert not daemon.ready_workers()


def test_a_killed_one_is_no_loss(rig, scenario):
    daemon = rig.daemon()
    (worker,) = waiting(daemon)
    os.kill(worker, signal.SIGKILL)
    daemon.wait_for(f"worker {worker} ended")
    served_by(daemon, scenario, rig.local)
    waiting(daemon)


def test_they_follow_their_tenant(rig, scenario, monkeypatch):
    monkeypatch.setenv("VGPU_SOFTWARE_DEVICES", "2")
    daemon = rig.daemon()
    (defaults,) = waiting(daemon)
    address = rig.add("vm", f"unix:{rig.folder}/vm.sock")["server"]
    (with_both,) = set(waiting(daemon, 2)) - {defaults}
    rig.tenant("set", "vm", "--gpus", "1")
    (with_one,) = set(waiting(daemon, 2, other_than=[with_both])) - {defaults}
    assert served_by(daemon, scenario, address) == with_one
    waiting(daemon, 2)
    rig.tenant("quarantine", "vm")
    assert waiting(daemon) == [defaults]
    rig.tenant("release", "vm")
    waiting(daemon, 2)
    rig.tenant("remove", "vm")
    assert waiting(daemon) == [defaults]
