"""MIG devices, as tests/programs/sandbox/partitioned.c mocks them over the software device."""

import json
import sys

import pytest

from tests.links.rig import OK, run, workers
from tests.sandbox.site import missing_layers, needs_root, only
from tools import vgpu

pytestmark = needs_root

STEM = "50f73c1d-8a62-4e05-9bd4-27e16c90af0"
UUIDS = [f"MIG-{STEM}0", f"MIG-{STEM}1", f"GPU-{STEM}2"]
CAPABILITY = "/dev/nvidia-caps/nvidia-cap"
FILES = ["/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia10"]
FILES += [f"{CAPABILITY}{minor}" for minor in (1, 2, 50, 51, 60, 61)]

# The nodes are /dev/null's twins, in a /dev and a /proc/driver that only this vgpud sees.
MACHINE = f"""set -e; umask 022
    mount -t tmpfs -o mode=755 dev /dev; mkdir /dev/nvidia-caps
    for node in /dev/null {" ".join(FILES)}; do mknod -m 666 $node c 1 3; done
    mount -t tmpfs -o mode=755 driver /proc/driver
    for id in 5 6; do
        folder=/proc/driver/nvidia/capabilities/gpu1/mig/gi$id; mkdir -p $folder/ci1
        printf 'DeviceFileMinor: %s0\\nDeviceFileMode: 292\\n' $id >$folder/access
        printf 'DeviceFileMinor: %s1\\nDeviceFileMode: 292\\n' $id >$folder/ci1/access
    done
    exec "$@" """


@pytest.fixture
def site(site):
    (site.driver / "libnvidia-ml.so.1").unlink()
    (site.driver / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    site.environment |= {"VGPU_SOFTWARE_DEVICES": "4", "CUDA_VISIBLE_DEVICES": "0,1,2"}
    site.launcher = ["unshare", "--mount", "--propagation", "private", "sh", "-c", MACHINE, "sh"]
    if run(*site.launcher[:4], "true").returncode != 0:
        pytest.skip("this machine allows no mount namespaces")
    return site


def shown(site, field):
    result = run(vgpu.program("vgpu"), "smi", "--server", site.address, "--json")
    assert result.returncode == 0, result.stderr
    return [gpu[field] for gpu in json.loads(result.stdout)["gpus"]]


def test_a_mig_device_is_listed_with_its_own_uuid_and_memory_and_its_gpus_sensors(site):
    site.daemon()
    assert shown(site, "uuid") == UUIDS
    assert shown(site, "temperature.gpu") == [43, 43, 42]
    assert all(shown(site, "memory.total"))


@pytest.mark.parametrize("name", [UUIDS[1], UUIDS[1].lower(), f"GPU-{STEM}1", "1"])
def test_a_tenant_can_be_given_one(site, name):
    site.tenant("set", "default", "--gpus", name)
    site.daemon()
    assert shown(site, "uuid") == [UUIDS[1]]


@pytest.mark.parametrize("name", [UUIDS[1], f"GPU-{STEM}1"])
def test_a_program_can_choose_one_and_find_it_in_nvml(site, name):
    """Ollama puts GPU- before every UUID."""
    site.daemon()
    script = """import ctypes, os
cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
uuid, device, index = ctypes.create_string_buffer(16), ctypes.c_void_p(), ctypes.c_uint()
name = os.environb[b"CUDA_VISIBLE_DEVICES"]
assert cuda.cuInit(0) == cuda.cuDeviceGetUuid(uuid, 0) == nvml.nvmlInit_v2() == 0
assert nvml.nvmlDeviceGetHandleByUUID(name, ctypes.byref(device)) == 0
assert nvml.nvmlDeviceGetIndex(device, ctypes.byref(index)) == 0
print(uuid.raw[15], index.value)"""
    choose = ["env", f"CUDA_VISIBLE_DEVICES={name}"]
    result = run(*vgpu.run_with(server=site.address), *choose, sys.executable, "-c", script)
    assert (result.stdout, result.stderr) == ("1 1\n", "")


def test_the_audit_covers_one(site):
    site.tenant("set", "default", "--gpus", UUIDS[0], "--memory", "64M")
    daemon = site.daemon()
    assert site.scenario(site.address, "prepare pause").next_results(1) == [OK]
    site.tell_driver("hoarder", workers(daemon))
    daemon.wait_for("is ended: it holds .* on GPU 0")
    assert "cannot audit" not in daemon.output()


@pytest.mark.parametrize("layer", ["mounts", "landlock"])
def test_a_worker_has_the_capabilities_of_its_own_mig_devices_alone(site, layer):
    daemon = site.daemon(*only(layer))
    if reason := missing_layers(daemon).get(layer):
        pytest.skip(reason)
    for gpus, files in [
        ("1", ["/dev/nvidia1", f"{CAPABILITY}60", f"{CAPABILITY}61"]),
        ("2", ["/dev/nvidia10"]),
        ("0,1", ["/dev/nvidia1", *FILES[-4:]]),
    ]:
        site.tenant("set", "default", "--gpus", gpus)
        opened = site.successes(daemon, [f"read {path}" for path in FILES])
        assert opened == [f"read {path}" for path in files]
