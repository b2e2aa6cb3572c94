"""vgpu run stands between a command and its caller without being noticed."""

import os
import re
import signal
import subprocess

import pytest

from tools import vgpu
from tools.process import background
from tools.project import build_dir

SCENARIO = build_dir() / "tests/scenario"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def test_streams_and_status_pass_through_and_one_line_names_the_device():
    result = run(*vgpu.run_with(backend="software"), "sh", "-c", "cat; exit 7", input="text")
    assert (result.returncode, result.stdout) == (7, "text")
    assert result.stderr == "vgpu: using vgpu software device\n"


def test_a_named_server_adds_no_output(server):
    result = run(*vgpu.run_with(server=server.address), SCENARIO, "prepare", "decode")
    assert (result.stdout, result.stderr) == ("prepare: cudaSuccess\ndecode: cudaSuccess\n", "")


def test_death_by_signal_passes_through():
    result = run(*vgpu.run_with(backend="null"), "sh", "-c", "kill -USR2 $$")
    assert result.returncode == -signal.SIGUSR2


def test_signals_reach_the_command_and_the_private_server_is_cleared_away(tmp_path):
    script = 'trap "exit 9" TERM; echo "at $VGPU_SERVER"; while :; do sleep 0.05; done'
    with background([*vgpu.run_with(backend="null"), "sh", "-c", script], tmp_path / "log") as job:
        socket = job.wait_for(r"at unix:(.*)\n")[1]
        children = job.children()
        job.popen.terminate()
        assert job.popen.wait(30) == 9
    assert not os.path.exists(os.path.dirname(socket))
    assert len(children) == 2 and not any(os.path.exists(f"/proc/{pid}") for pid in children)


def test_a_named_server_that_is_down_is_never_a_fallback(tmp_path):
    environment = os.environ | {"VGPU_SERVER": f"unix:{tmp_path}/none"}
    result = run(*vgpu.run_with(), "echo", "ran", env=environment)
    assert (result.returncode, result.stdout) == (125, "")
    assert "cannot reach" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run", 2, "name a command"),
        ("run --frob -- true", 2, "no option --frob"),
        ("run --server", 2, "--server needs a value"),
        ("run --server unix:/a --backend null -- true", 2, "excludes --server"),
        ("run --backend amd -- true", 125, "Use auto, nvidia, software or null"),
        ("run --backend null --trace /no/such/file -- true", 125, "cannot write the trace"),
        ("run --backend null -- no-such-program", 127, "cannot run no-such-program"),
        ("walk", 2, 'no command "walk"'),
    ],
)
def test_mistakes_are_named(arguments, status, message):
    result = run(vgpu.program("vgpu"), *arguments.split())
    assert result.returncode == status
    assert message in result.stderr


def test_the_trace_has_each_call_once_with_its_arguments_and_result(tmp_path):
    command = [*vgpu.run_with(backend="software", trace="calls.log"), "sh", "-c"]
    run(*command, 'cd / && exec "$0" allocate array monitor poll', SCENARIO, cwd=tmp_path)
    lines = (tmp_path / "calls.log").read_text().splitlines()
    for line in lines:
        assert re.fullmatch(r"pid=\d+ thread=\d+ \w+\(.*\) = \w+ [\d.]+us round_trips=\d+", line)
    text = "\n".join(lines)
    assert re.search(r"cudaMalloc\(devPtr=0x\w+->0x\w+, size=1048576\) = cudaSuccess", text)
    assert re.search(r"cudaMallocArray\(.*\) = cudaErrorNotSupported", text)
    assert re.search(r"nvmlDeviceGetMemoryInfo\(.*\) = NVML_SUCCESS .* round_trips=1", text)
    assert re.search(r"cudaGetDevice\(device=0x\w+->0\) = cudaSuccess .* round_trips=0", text)
    assert 'name="increment"' in text
    assert "cuMemAlloc" not in text and "cuGetExportTable" not in text


def test_a_trace_replaces_only_an_older_trace(tmp_path):
    file = tmp_path / "file"
    command = [*vgpu.run_with(backend="null", trace=file), "true"]
    file.write_text("a program")
    result = run(*command)
    assert (result.returncode, file.read_text()) == (125, "a program")
    assert "is not a trace" in result.stderr
    file.write_text("pid=1 thread=1 cuInit(Flags=0)")
    assert (run(*command).returncode, file.read_text()) == (0, "")


def test_a_private_server_is_stopped_for_a_caller_that_ignores_sigterm():
    result = run("sh", "-c", 'trap "" TERM; exec "$@"', "-", *vgpu.run_with(backend="null"), "true")
    assert result.returncode == 0


def test_an_installed_tree_works_after_a_move_to_a_folder_with_a_space(tmp_path):
    run("cmake", "--install", build_dir(), "--prefix", tmp_path / "first", check=True)
    moved = (tmp_path / "first").rename(tmp_path / "second place")
    result = run(moved / "bin/vgpu", "run", "--backend", "software", SCENARIO, "prepare", "decode")
    assert result.stdout == "prepare: cudaSuccess\ndecode: cudaSuccess\n", result.stderr
    assert len(result.stderr.splitlines()) == 1
