"""The quota and its audit, against a driver that behaves as the software device does not."""

import os
import subprocess

import pytest

from tests.links.rig import wait_until
from tests.quota.conftest import start_guest
from tests.sandbox.site import LAYERS

MIB = 1 << 20


def test_memory_that_the_driver_will_not_free_is_charged_until_the_worker_ends(site):
    site.tenant("set", "default", "--memory", "64M")
    site.daemon()
    observer, allocator, creator = (start_guest(site.stack, site.address) for _ in range(3))
    address, handle = allocator.allocate(16 * MIB), creator.create(8 * MIB)
    site.tell_driver("faulted", [])
    allocator.free(address)
    creator.call("cuMemRelease", handle)
    creator.cuda_memory()
    assert observer.cuda_memory() == (64, 40)
    allocator.finish()
    creator.finish()
    wait_until(lambda: observer.cuda_memory() == (64, 64))


@pytest.mark.parametrize(("layers", "outcome"), [(0, 1), (1 << LAYERS.index("seccomp"), 0)])
def test_the_audit_enters_its_sandbox_before_it_loads_nvml(site, layers, outcome):
    (site.driver / "libnvidia-ml.so.1").unlink()
    (site.driver / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    site.tell_driver("attempts", ["fork -"])
    result = subprocess.run(
        [site.home / "lib/vgpu/host/vgpu-worker", "audit", "nvidia", "GPU-0"],
        env=site.environment | {"VGPU_SANDBOX": f"{layers} {os.getuid()}"},
        capture_output=True,
        text=True,
    )
    assert result.stderr == f"trespasser: {outcome}\n"
