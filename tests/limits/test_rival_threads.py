"""Threads that want the same thing at once get what they would if they took turns."""

from tests.links.rig import run
from tools import vgpu
from tools.project import build_dir


def result_of(rig, case):
    rig.daemon()
    rig.tenant("set", "default", "--memory", "36M")
    result = run(*vgpu.run_with(server=rig.local), build_dir() / "tests/rival_threads", case)
    assert (result.returncode, result.stderr) == (0, "")
    return int(result.stdout)


def test_a_release_leaves_the_primary_context_to_a_thread_that_has_just_retained_it(rig):
    assert result_of(rig, "primary-context") == 0


def test_threads_that_each_keep_to_their_share_of_a_quota_are_never_refused(rig):
    assert result_of(rig, "all-memory") == 0


def test_small_allocations_that_come_together_share_a_slab(rig):
    assert result_of(rig, "slab") == 2
