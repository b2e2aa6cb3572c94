"""The layer "hmm", and a worker's device files, under NVIDIA's driver."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.links.rig import Rig, run, wait_until
from tests.sandbox.site import LAYERS, missing_layers, only, status_of
from tools import rehearsal, vgpu
from tools.project import build_dir

COMMON_FILES = {"nvidiactl", "nvidia-uvm"}
# Of three GPUs, by ordinal.
FILES = ["nvidia1", "nvidia2", "nvidia0"]

# Writes and reads memory on each GPU. The stand-in's UUIDs tell which they are.
CLIENT = """
import ctypes, json, sys
from ctypes import byref, c_int, c_uint64, c_void_p
cuda, count, found = ctypes.CDLL("libcuda.so.1"), c_int(), []
assert cuda.cuInit(0) == cuda.cuDeviceGetCount(byref(count)) == 0
for device in range(count.value):
    uuid, pageable = ctypes.create_string_buffer(16), c_int()
    context, memory, word = c_void_p(), c_uint64(), c_int()
    assert cuda.cuDeviceGetUuid_v2(uuid, device) == 0
    assert cuda.cuDeviceGetAttribute(byref(pageable), 88, device) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), device) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(byref(memory), c_uint64(4)) == 0
    assert cuda.cuMemsetD32_v2(memory, 77, c_uint64(1)) == 0
    assert cuda.cuMemcpyDtoH_v2(byref(word), memory, c_uint64(4)) == 0 and word.value == 77
    found.append({"gpu": uuid.raw[0] // 16, "pageable": pageable.value})
if "cublas" in sys.argv:
    ctypes.CDLL("libcublas.so.13").cublasCreate_v2(byref(c_void_p()))
print(json.dumps(found))
"""


class Host(Rig):
    """Its vgpud runs in the rehearsal, and its guests outside."""

    def __init__(self, folder, stack):
        super().__init__(folder, stack)
        self.launcher = []

    def rehearse(self, *options):
        self.launcher = rehearsal.launcher(*options, native=True)

    def daemon_command(self, *options):
        return [*self.launcher, *super().daemon_command("--backend", "nvidia", *options)]

    def seen(self, field, *words):
        result = run(*vgpu.run_with(server=self.local), sys.executable, "-c", CLIENT, *words)
        assert result.returncode == 0, result.stderr
        return [device[field] for device in json.loads(result.stdout)]


@pytest.fixture
def host():
    with tempfile.TemporaryDirectory(prefix="vgpu-") as folder, contextlib.ExitStack() as stack:
        yield Host(Path(folder), stack)


def ready_worker(launcher, other_than=None):
    """vgpud's, once it is confined."""
    (daemon,) = launcher.children()
    found = []

    def look():
        with contextlib.suppress(OSError):
            found[:] = Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split()
            if len(found) == 1 and found != [other_than]:
                status = status_of(*found)
                return status["Name"] == ["vgpu-ready"] and int(*status["Threads"]) > 1

    wait_until(look)
    return found[0]


def device_files(worker):
    return {path.name for path in Path(f"/proc/{worker}/root/dev").glob("nvidia*")}


def test_without_vgpu_kernels_reach_pageable_memory():
    result = rehearsal.run([sys.executable, "-c", CLIENT], native=True)
    assert json.loads(result.stdout) == [{"gpu": 0, "pageable": 1}]


@pytest.mark.parametrize("hmm", ["on", "off"])
def test_a_worker_turns_hmm_off_and_has_every_layer(host, hmm):
    """It would not serve if its driver still reported pageable access."""
    host.rehearse("--hmm", hmm)
    daemon = host.daemon()
    missing = missing_layers(daemon)
    assert set(missing) <= ({"uid"} if os.geteuid() else set())
    layers = ",".join(layer for layer in LAYERS if layer not in missing)
    assert f"has the layers {layers}\n" in daemon.output()
    assert host.seen("pageable") == [0]


@pytest.mark.parametrize("backend", ["nvidia", "auto"])
def test_hmm_that_stays_on_stops_vgpud(host, backend):
    host.rehearse("--hmm", "stuck")
    result = run(*host.daemon_command("--backend", backend))
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "uvm_disable_hmm=1" in line and "--sandbox-without hmm" in line


def test_without_the_layer_vgpud_serves_and_guests_are_still_promised_nothing(host):
    host.rehearse("--hmm", "stuck")
    assert "the sandbox is without hmm" in host.daemon("--sandbox-without", "hmm").output()
    assert host.seen("pageable") == [0]


def test_a_ready_worker_has_the_files_of_its_tenants_gpus_as_they_change(host):
    host.rehearse("--gpus", "3")
    daemon = host.daemon()
    worker = ready_worker(daemon)
    assert device_files(worker) == {*COMMON_FILES, *FILES}
    for option, gpus in [("--gpus", [2]), ("--gpus", [0, 1]), ("--pool", [1])]:
        host.tenant("set", "default", option, ",".join(map(str, gpus)))
        worker = ready_worker(daemon, other_than=worker)
        assert device_files(worker) == {*COMMON_FILES, *(FILES[gpu] for gpu in gpus)}
        assert len(host.seen("gpu")) == len(gpus)
        worker = ready_worker(daemon, other_than=worker)


def test_a_gpu_that_is_hidden_from_vgpud_is_hidden_from_its_workers(host, monkeypatch):
    host.rehearse("--gpus", "3")
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "1")
        daemon = host.daemon()
    assert device_files(ready_worker(daemon)) == {*COMMON_FILES, FILES[1]}
    assert host.seen("gpu") == [1]


@pytest.mark.parametrize("layer", ["mounts", "landlock", "limits"])
def test_a_layer_for_files_keeps_a_worker_from_other_gpus(host, layer, monkeypatch):
    """The worker takes the trespasser for cuBLAS, so that tries the files beside a live driver."""
    libraries = host.folder / "libraries"
    libraries.mkdir()
    shutil.copy(build_dir() / "tests/libtrespasser.so", libraries / "libcublas.so.13")
    shutil.copy(build_dir() / "lib/vgpu/host/libvgpu-software.so", libraries)
    files = [*FILES, *sorted(COMMON_FILES), "nvidia-uvm-tools"]
    host.tenant("set", "default", "--gpus", "1")
    host.rehearse("--gpus", "3")
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(libraries))
        daemon = host.daemon("--ready-workers", "0", *only(layer))
    if reason := missing_layers(daemon).get(layer):
        pytest.skip(reason)
    (libraries / "attempts").write_text("".join(f"write /dev/{name}\n" for name in files))
    assert host.seen("gpu", "cublas") == [1]
    outcomes = daemon.wait_for(r"trespasser: (\d+)")[1]
    opened = {name for name, outcome in zip(files, outcomes, strict=True) if outcome == "1"}
    assert opened == (set(files) if layer == "limits" else {*COMMON_FILES, FILES[1]})
