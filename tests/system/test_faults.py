"""Each failure gives the right error and one clear line, and harms nobody else."""

import os
import signal
import socket

import pytest

from tests.links.rig import run, wait_until
from tools import vgpu

OK = "cudaSuccess"


def assert_serves_the_next_program(server, scenario):
    assert scenario(server.address, "prepare decode").finish() == ([OK, OK], [])


def test_with_no_server_it_says_so_once(scenario, tmp_path):
    results, lines = scenario(f"unix:{tmp_path}/none", "init allocate init").finish()
    assert results == ["cudaErrorNoDevice"] * 3
    assert len(lines) == 1
    assert f"cannot reach unix:{tmp_path}/none: No such file" in lines[0]
    assert "Start " in lines[0]


def test_a_later_init_finds_a_server_that_started_late(scenario, server):
    path = server.address.removeprefix("unix:")
    program = scenario(f"{server.address}.late", "init pause prepare decode")
    assert program.next_results(1) == ["cudaErrorNoDevice"]
    os.symlink(path, f"{path}.late")
    assert program.finish()[0] == [OK] * 3


def test_a_server_that_never_answers_is_given_up_on(server):
    path = server.address.removeprefix("unix:") + ".mute"
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(path)
        mute.listen()
        result = run(vgpu.program("vgpu"), "wait", "--server", f"unix:{path}", "--timeout", "1")
    assert result.returncode == 1 and "did not answer" in result.stderr


def test_a_write_out_of_bounds_is_a_sticky_illegal_address(scenario, server):
    results, lines = scenario(server.address, "prepare out-of-bounds sync allocate sync").finish()
    assert results == [OK, OK] + ["cudaErrorIllegalAddress"] * 3
    assert len(lines) == 1
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in lines[0] and "increment" in lines[0]
    assert_serves_the_next_program(server, scenario)


@pytest.mark.parametrize("steps", ["prepare forever sync", "prepare decode pause allocate"])
def test_a_killed_worker_makes_the_device_unavailable(scenario, server, steps):
    program = scenario(server.address, f"{steps} allocate")
    assert program.next_results(2) == [OK, OK]
    (worker,) = server.process.children()
    os.kill(worker, signal.SIGKILL)
    results, lines = program.finish()
    assert results[-2:] == ["cudaErrorDevicesUnavailable"] * 2
    assert len(lines) == 1 and "its worker has ended" in lines[0]
    server.process.wait_for(f"worker {worker} ended by signal 9")
    assert_serves_the_next_program(server, scenario)


def test_a_killed_daemon_takes_its_workers_along(scenario, server):
    program = scenario(server.address, "prepare forever sync")
    assert program.next_results(2) == [OK, OK]
    server.process.popen.kill()
    assert program.finish()[0] == ["cudaErrorDevicesUnavailable"]


def test_a_killed_program_takes_its_worker_along(scenario, server):
    program = scenario(server.address, "prepare forever sync")
    assert program.next_results(2) == [OK, OK]
    assert server.process.children()
    program.popen.kill()
    wait_until(lambda: not server.process.children())


def test_a_program_may_exit_with_a_kernel_running(scenario, server):
    assert scenario(server.address, "prepare forever").finish() == ([OK, OK], [])
    wait_until(lambda: not server.process.children())


def test_a_busy_device_still_answers_discovery(scenario, server):
    busy = scenario(server.address, "prepare forever sync")
    assert busy.next_results(2) == [OK, OK]
    assert scenario(server.address, "init monitor").finish() == ([OK, OK], [])


def test_an_unsupported_function_names_itself_once(scenario, server):
    results, lines = scenario(server.address, "array array allocate").finish()
    assert results == ["cudaErrorNotSupported"] * 2 + [OK]
    assert len(lines) == 1 and "cudaMallocArray is not supported" in lines[0]


def test_an_unknown_instruction_is_named_with_its_line(scenario, server):
    results, lines = scenario(server.address, "prepare unknown-instruction").finish()
    assert results == [OK, "cudaErrorInvalidPtx"]
    assert len(lines) == 1 and "frobnicate" in lines[0] and "line 5" in lines[0]


@pytest.mark.parametrize(("devices", "complaints"), [("", 0), ("-1", 0), ("7", 1), ("GPU-x", 1)])
def test_hiding_the_gpu_is_silent_only_when_meant(scenario, server, devices, complaints):
    program = scenario(server.address, "init monitor", CUDA_VISIBLE_DEVICES=devices)
    results, lines = program.finish()
    assert results == ["cudaErrorNoDevice", OK]
    assert len(lines) == complaints


@pytest.mark.parametrize(
    ("steps", "last", "complaints"),
    [
        ("monitor child monitor prepare decode", OK, 0),
        ("init child", "cudaErrorInitializationError", 0),
        ("prepare out-of-bounds callback sync told", "cudaErrorIllegalAddress", 1),
        ("prepare unmapped", "cudaErrorInvalidValue", 0),
        ("prepare refused-node", "cudaErrorStreamCaptureInvalidated", 1),
        ("prepare fail-twice", "cudaErrorInvalidValue", 1),
        ("prepare cross-capture", "cudaErrorNotSupported", 1),
        ("prepare late-free", "cudaErrorNotReady", 0),
    ],
)
def test_awkward_sequences_end_as_cuda_would_or_say_why_not(
    scenario, server, steps, last, complaints
):
    results, lines = scenario(server.address, steps).finish()
    assert (results[0], results[1], results[-1]) == (OK, OK if len(results) > 2 else last, last)
    assert len(lines) == complaints


def test_a_copy_of_freed_pinned_memory_is_an_error_and_no_crash(scenario, server):
    program = scenario(server.address, "prepare freed-node", VGPU_DISABLE="zero-copy")
    results, (line,) = program.finish()
    assert results == ["cudaSuccess", "cudaErrorDevicesUnavailable"] and "freed memory" in line
