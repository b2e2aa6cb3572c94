"""NVIDIA's driver blocks whoever fills a stream's queue, which must never be the worker."""

from tests.links.rig import run
from tests.rehearsal.test_sandbox import host  # noqa: F401
from tools import vgpu
from tools.project import build_dir


def test_other_streams_go_on_beside_more_than_the_driver_would_queue(host):  # noqa: F811
    host.rehearse()
    host.daemon()
    steps = [
        "launches",
        "other-commands",
        "events",
        "legacy-stream",
        "graphs",
        "many-syncs",
        "allocations",
    ]
    result = run(*vgpu.run_with(server=host.local), build_dir() / "tests/held_streams", *steps)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert len(result.stdout.splitlines()) == len(steps)
