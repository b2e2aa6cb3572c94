"""vgpu doctor names the first broken link between this machine and the GPU."""

import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from tests.discovery.support import GUEST, NVIDIA, Diagnosis, host_with, library, run, stub_driver
from tools import vgpu
from tools.process import background
from tools.project import build_dir

CHAIN = ["server", "libraries", "driver", "kernel", "cublas", "environment"]


@pytest.fixture(scope="module")
def far_host():
    """A vgpud whose tenants are reached over TLS on loopback, and through a PCI file."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, socket.socket() as finder:
        finder.bind(("127.0.0.1", 0))
        addresses = {
            "tls": f"tls://127.0.0.1:{finder.getsockname()[1]}",
            "pci": f"pci:{folder}/memory",
        }
        finder.close()
        tenant = [vgpu.program("vgpu"), "tenant"]
        for name, address in addresses.items():
            assert run(*tenant, "add", name, "--listen", address, "--state", folder).returncode == 0
            with open(f"{folder}/{name}.key", "w") as key:
                key.write(run(*tenant, "key", name, "--state", folder).stdout)
        command = [vgpu.program("vgpud"), "--state", folder, "--backend", "software"]
        command += ["--listen", f"unix:{folder}/s"]
        with background(command, Path(folder) / "log") as host:
            for address in addresses.values():
                host.wait_for(f"listening on {address}")
            yield addresses | {"folder": folder}


def test_a_sound_set_up_passes_every_check(server):
    result = run(vgpu.program("vgpu"), "doctor", VGPU_SERVER=server)
    assert (result.returncode, result.stderr) == (0, "")
    passed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("ok ")]
    assert passed == CHAIN


def test_it_passes_from_inside_vgpu_run(server, under_run):
    diagnosis = Diagnosis(server, command=[*under_run, vgpu.program("vgpu")])
    assert "vgpu's libraries are preloaded" in diagnosis.said("ok")


def test_it_follows_pci_and_tls_addresses_through_an_agent(far_host):
    pci = Diagnosis(far_host["pci"])
    tls = Diagnosis(far_host["tls"], "--key", f"{far_host['folder']}/tls.key")
    assert (pci.checks, pci.said("fault")) == (["device", "agent", *CHAIN], "")
    assert (tls.checks, tls.said("fault")) == (["agent", *CHAIN], "")


def test_the_software_device_is_always_pointed_out(server, far_host):
    text = run(vgpu.program("vgpu"), "doctor", VGPU_SERVER=server).stdout
    assert re.search("(?m)^warning +driver .*software device, which runs on the CPU", text)
    for diagnosis in (
        Diagnosis(far_host["pci"]),
        Diagnosis(far_host["tls"], "--key", f"{far_host['folder']}/tls.key"),
        Diagnosis(server, CUDA_VISIBLE_DEVICES="3"),
    ):
        assert diagnosis.backend == "software" and "runs on the CPU" in diagnosis.said("warning")


def test_a_real_gpu_is_not(tmp_path):
    source = (
        """int strcpy(); int cuDeviceGetName(char *to) { strcpy(to, "NVIDIA L4"); return 0; }"""
    )
    with host_with(tmp_path, source) as host:
        diagnosis = Diagnosis(host)
    assert diagnosis.backend == "nvidia" and "CPU" not in diagnosis.said("warning")


def test_smi_follows_them_too(far_host):
    result = run(vgpu.program("vgpu"), "smi", "--server", far_host["pci"])
    assert "GPU 0: vgpu software device" in result.stdout


def test_a_malformed_address():
    assert '"gpu-host"' in Diagnosis("gpu-host").fault_in("server")


def test_no_server(tmp_path):
    assert "is not running" in Diagnosis(f"unix:{tmp_path}/none").fault_in("server")


def test_a_stopped_server(tmp_path):
    with vgpu.daemon("null", tmp_path / "log") as daemon:
        daemon.process.popen.send_signal(signal.SIGSTOP)
        diagnosis = Diagnosis(daemon.address)
        daemon.process.popen.send_signal(signal.SIGCONT)
    assert "not stopped" in diagnosis.fault_in("server")


def test_a_pci_device_that_no_host_serves(tmp_path):
    (tmp_path / "memory").touch()
    os.truncate(tmp_path / "memory", 16 << 20)
    assert "vgpud is not running" in Diagnosis(f"pci:{tmp_path}/memory").fault_in("device")


def test_a_key_that_cannot_be_read(far_host, tmp_path):
    diagnosis = Diagnosis(far_host["tls"], "--key", tmp_path / "lost.key")
    assert "lost.key" in diagnosis.fault_in("agent")


def test_another_tenants_key(far_host):
    fault = Diagnosis(far_host["tls"], "--key", f"{far_host['folder']}/pci.key").fault_in("server")
    assert "key" in fault and far_host["tls"] in fault and "vgpu.sock" not in fault


@pytest.mark.parametrize("damage", ["missing", "empty"])
def test_a_damaged_installation(server, tmp_path, damage):
    shutil.copytree(GUEST, tmp_path / "lib/vgpu/guest", symlinks=True)
    (tmp_path / "bin").mkdir()
    shutil.copy(build_dir() / "bin/vgpu", tmp_path / "bin")
    nvml = tmp_path / "lib/vgpu/guest/libvgpu-nvml.so"
    nvml.unlink()
    if damage == "empty":
        nvml.touch()
    fault = Diagnosis(server, command=[tmp_path / "bin/vgpu"]).fault_in("libraries")
    assert "libvgpu-nvml.so" in fault and "install vgpu again" in fault


def test_a_driver_that_is_too_old(tmp_path):
    with host_with(tmp_path, "int cuDriverGetVersion(int *v) { *v = 12020; return 0; }") as host:
        assert "CUDA 12.2, and vgpu needs 12.4" in Diagnosis(host).fault_in("driver")


def test_every_device_is_hidden(server):
    fault = Diagnosis(server, CUDA_VISIBLE_DEVICES="3").fault_in("driver")
    assert 'CUDA_VISIBLE_DEVICES="3" selects none' in fault


def test_a_backend_that_computes_nothing(tmp_path):
    with vgpu.daemon("null", tmp_path / "log") as daemon:
        diagnosis = Diagnosis(daemon.address)
    fault = diagnosis.fault_in("kernel")
    assert diagnosis.backend == "null"
    assert "vgpu null device" in fault and "--backend null" in fault


def test_a_launch_that_never_ends(tmp_path):
    with host_with(tmp_path, "int pause(); int cuLaunchKernel() { for (;;) pause(); }") as host:
        assert "no answer within 2 s" in Diagnosis(host, "--timeout", "2").fault_in("kernel")


def test_a_host_without_cublas(tmp_path):
    with host_with(tmp_path, blas=False) as host:
        assert "Install cuBLAS on the host" in Diagnosis(host).fault_in("cublas")


@pytest.mark.parametrize("shim", ["vgpu's", "another"])
def test_a_libcuda_only_shim_under_nvidias_runtime(server, tmp_path, shim):
    if shim == "vgpu's":
        (tmp_path / "libcuda.so.1").symlink_to(GUEST / "libvgpu-cuda.so")
    else:
        source = (
            "int cuInit() { return 0; } int cuDriverGetVersion(int *v) { return !(*v = 13000); }"
        )
        library(tmp_path / "libcuda.so.1", source)
    fault = Diagnosis(server, LD_LIBRARY_PATH=f"{tmp_path}:{NVIDIA}").fault_in("environment")
    assert f"{tmp_path}/libcuda.so.1 replaces only libcuda" in fault
    assert f"{NVIDIA}/libcudart.so.13. cuInit succeeds" in fault and '"vgpu run"' in fault


def test_a_stub_driver_that_would_win(server, tmp_path):
    stub = stub_driver(tmp_path)
    fault = Diagnosis(server, LD_LIBRARY_PATH=f"{tmp_path}:{GUEST}").fault_in("environment")
    assert f"{stub} comes ahead of vgpu's" in fault


@pytest.mark.parametrize("inside", [False, True])
def test_a_stub_driver_that_loses_is_named_once(server, under_run, tmp_path, inside):
    stub = stub_driver(tmp_path)
    command = [*(under_run if inside else []), vgpu.program("vgpu")]
    diagnosis = Diagnosis(server, command=command, LD_LIBRARY_PATH=tmp_path)
    assert diagnosis.said("warning").count(str(stub)) == 1 and not diagnosis.said("fault")
