"""NVIDIA's driver blocks whoever fills a stream's queue, which must never be the worker."""

import subprocess
import time

import pytest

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
        "updates",
        "updates-with-host-function",
        "doubtful-product",
        "many-syncs",
        "allocations",
    ]
    result = run(*vgpu.run_with(server=host.local), build_dir() / "tests/held_streams", *steps)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    # cuBLAS prints a line of its own about the product.
    assert sum(line.isdigit() for line in result.stdout.splitlines()) == len(steps)


@pytest.mark.parametrize(
    "step", ["branch-host-function", "many-branches", "graph-behind-host-function"]
)
def test_a_graph_has_no_flag_up_while_it_only_waits(host, step):  # noqa: F811
    host.rehearse()
    host.daemon()
    server = host.add("a", f"unix:{host.folder}/a.sock")["server"]
    command = [*vgpu.run_with(server=server), build_dir() / "tests/held_streams", step]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    program = host.stack.enter_context(subprocess.Popen(command, text=True, **pipes))
    host.stack.callback(program.kill)
    assert program.stdout.readline() == "waiting\n"
    host.tenant("set", "a", "--kernel-time", "500ms")
    time.sleep(1)
    output = program.communicate("\n", timeout=60)[0]
    assert program.returncode == 0, output
