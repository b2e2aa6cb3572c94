"""What build/bin/rehearse promises to the command that it runs, and to its caller."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tools import rehearsal
from tools.project import build_dir

both_ways = pytest.mark.parametrize("native", [True, False], ids=["native", "vgpu"])
LAUNCHING = build_dir() / "tests/api/api_launch"
NAMESPACES = [f"/proc/self/ns/{kind}" for kind in ("mnt", "net", "ipc")]


@both_ways
def test_the_command_keeps_its_folder_input_output_and_status(native, tmp_path):
    (tmp_path / "a file").write_text("from the file\n")
    script = 'cat "a file" -; echo made >new; exit 7'
    result = subprocess.run(
        [*rehearsal.launcher(native=native), "sh", "-c", script],
        cwd=tmp_path,
        input="typed\n",
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout) == (7, "from the file\ntyped\n")
    assert (tmp_path / "new").read_text() == "made\n"


@both_ways
def test_a_signal_that_ends_the_command_ends_the_rehearsal(native):
    assert rehearsal.run(["sh", "-c", "kill -TERM $$"], native=native).status == -signal.SIGTERM


@both_ways
def test_namespaces_and_devices_are_its_own(native):
    before = sorted(Path("/dev").glob("nvidia*")), Path("/etc/ld.so.preload").exists()
    script = f'{LAUNCHING} >/dev/null && readlink "$@" && ls /dev'
    result = rehearsal.run(["sh", "-c", script, "sh", *NAMESPACES], "--gpus", "2", native=native)
    lines = result.stdout.splitlines()
    assert result.status == 0, result.stderr
    assert set(lines[:3]).isdisjoint(map(os.readlink, NAMESPACES))
    assert {"nvidia0", "nvidia1", "nvidiactl", "null"} <= set(lines[3:])
    assert {"nvidia2", "kvm", "vsock", "mem"}.isdisjoint(lines[3:])
    assert before == (sorted(Path("/dev").glob("nvidia*")), Path("/etc/ld.so.preload").exists())


def test_it_has_a_loopback_and_terminals():
    script = (
        "import os, socket; os.openpty(); server = socket.create_server(('127.0.0.1', 0));"
        "socket.create_connection(server.getsockname())"
    )
    result = rehearsal.run([sys.executable, "-c", script], native=True)
    assert result.status == 0, result.stderr


@both_ways
def test_it_needs_no_privilege(native):
    as_a_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    command = [*as_a_user, *rehearsal.launcher(native=native), LAUNCHING]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@both_ways
def test_it_records_the_shape_of_each_launch_and_not_the_drivers_own_kernels(native):
    launches = rehearsal.run([LAUNCHING], native=native).launches
    shapes = [line.partition(" ")[2] for line in launches]
    # The driver adds 1 KiB of its own to a kernel's shared memory.
    assert shapes[:2] == [
        "grid 1,1,1 block 1,1,1 shared 1024",
        "grid 4,3,2 block 5,4,3 shared 1024",
    ]
    assert launches[0].split()[0] != launches[1].split()[0]
    # Only the fixture launches a kernel there, among hundreds of fills and copies.
    assert (
        rehearsal.run([LAUNCHING.with_name("api_shapes")], native=native).launches == launches[:1]
    )


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ([], 2, "name a command"),
        (["--gpus", "9", "true"], 2, "from 1 to 8"),
        (["--hmm", "maybe", "true"], 2, "on, off or stuck"),
        (["--launches", "/no/such/folder", "true"], 125, "Name another file"),
        (["no-such-program"], 127, "Check its name and PATH"),
    ],
)
def test_a_mistake_is_named(words, status, complaint):
    command = [*rehearsal.launcher(native=True), *words]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in result.stderr
