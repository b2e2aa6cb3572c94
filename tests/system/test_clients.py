"""Other people's unmodified Python packages work."""

import json
import os
import subprocess
import sys

from tools import vgpu

LAUNCH = r'''
import ctypes
from cuda.bindings import driver

def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, (function, status)
    return results[0] if results else None

PTX = b""".version 8.0
.target sm_75
.address_size 64
.entry square(.param .u64 p) {
  .reg .b64 a, o; .reg .b32 t;
  ld.param.u64 a, [p]; mov.u32 t, %tid.x; mul.wide.u32 o, t, 4; add.u64 a, a, o;
  mul.lo.u32 t, t, t; st.global.u32 [a], t; ret;
}\0"""
call(driver.cuInit, 0)
context = call(driver.cuCtxCreate, None, 0, call(driver.cuDeviceGet, 0))
kernel = call(driver.cuModuleGetFunction, call(driver.cuModuleLoadData, PTX), b"square")
memory = call(driver.cuMemAlloc, 20)
call(driver.cuLaunchKernel, kernel, 1, 1, 1, 5, 1, 1, 0, 0, ((memory,), (None,)), 0)
squares = (ctypes.c_uint32 * 5)()
call(driver.cuMemcpyDtoH, squares, memory, 20)
call(driver.cuCtxDestroy, context)
print(list(squares))
'''

MONITOR = """
import pynvml as nvml
nvml.nvmlInit()
device = nvml.nvmlDeviceGetHandleByIndex(0)
assert nvml.nvmlDeviceGetHandleByUUID(nvml.nvmlDeviceGetUUID(device))
assert nvml.nvmlDeviceGetHandleByPciBusId(nvml.nvmlDeviceGetPciInfo(device).busId)
memory = nvml.nvmlDeviceGetMemoryInfo(device, nvml.nvmlMemory_v2)
assert memory.total == memory.free + memory.used > 0
assert nvml.nvmlSystemGetDriverVersion() and nvml.nvmlSystemGetNVMLVersion()
print(nvml.nvmlDeviceGetName(device), nvml.nvmlSystemGetCudaDriverVersion())
print([process.pid for process in nvml.nvmlDeviceGetComputeRunningProcesses(device)])
"""


def python(address, *arguments):
    command = [*vgpu.run_with(server=address), sys.executable, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_cuda_bindings_loads_ptx_launches_and_copies_back(server):
    assert python(server.address, "-c", LAUNCH) == "[0, 1, 4, 9, 16]\n"


def test_gpustat_shows_a_running_program_and_its_memory(server, scenario):
    program = scenario(server.address, "prepare allocate forever sync")
    assert program.next_results(3) == ["cudaSuccess"] * 3
    (gpu,) = json.loads(python(server.address, "-m", "gpustat", "--json"))["gpus"]
    (process,) = gpu["processes"]
    assert gpu["name"] == "vgpu software device"
    assert (process["pid"], process["command"]) == (program.popen.pid, "scenario")
    assert gpu["memory.used"] >= process["gpu_memory_usage"] >= 1
    assert gpu["utilization.gpu"] > 0


def test_nvml_shows_a_tenant_only_its_own_processes(server, scenario):
    state = os.path.dirname(server.address.removeprefix("unix:"))
    other = f"unix:{state}/other.sock"
    add = [vgpu.program("vgpu"), "tenant", "add", "other", "--listen", other, "--state", state]
    subprocess.run(add, check=True)
    programs = {address: scenario(address, "prepare pause") for address in (server.address, other)}
    for program in programs.values():
        assert program.next_results(1) == ["cudaSuccess"]
    for address, program in programs.items():
        shown = python(address, "-c", MONITOR)
        assert shown == f"vgpu software device 13000\n[{program.popen.pid}]\n"


def test_a_uuid_outlasts_its_server_and_selects_the_device(server, scenario):
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    uuid = subprocess.check_output([*vgpu.run_with(backend="software"), *query], text=True).strip()
    assert len(uuid) == 40
    for setting in (uuid, uuid[:9], "0"):
        program = scenario(server.address, "allocate", CUDA_VISIBLE_DEVICES=setting)
        assert program.finish() == (["cudaSuccess"], [])
