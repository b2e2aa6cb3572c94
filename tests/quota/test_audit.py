"""vgpud checks the workers' accounts against NVML."""

import mmap
import os
import struct
from pathlib import Path

GIB = 1 << 30
TAKEN = 4090 << 20


def falsify_account(daemon, truth, lie):
    """As a worker could, once its guest had taken it over."""
    changed = 0
    for link in Path(f"/proc/{daemon.popen.pid}/fd").iterdir():
        if link.exists() and "vgpu-ledger" in os.readlink(link):
            with link.open("r+b") as file, mmap.mmap(file.fileno(), mmap.PAGESIZE) as ledger:
                if (at := ledger.find(struct.pack("Q", truth))) >= 0:
                    ledger[at : at + 8] = struct.pack("Q", lie)
                    changed += 1
    assert changed == 1


def test_a_worker_with_a_false_account_is_ended_and_no_other(host):
    # Otherwise only root could read what the software device's NVML goes by.
    host.start(
        "--memory", "4G", daemon=["--sandbox-without", "dumps"], VGPU_SOFTWARE_MEMORY_MIB=9000
    )
    liar, honest, lowered = host.guest(), host.guest(), host.guest("b")
    kept = lowered.allocate(3 * GIB)
    host.rig.tenant("set", "b", "--memory", "1G")
    liar.allocate(TAKEN)
    falsify_account(host.daemon, TAKEN, 0)
    held = honest.allocate(3 * GIB)

    host.daemon.wait_for("is ended: it holds 3.99G on GPU 0.* the tenant a over its quota of 4G")
    assert liar.allocate(1) == "CUDA_ERROR_DEVICE_UNAVAILABLE"
    assert honest.distinct_bytes(held, 4) == lowered.distinct_bytes(kept, 4) == [0]
    assert host.daemon.output().count("is ended") == 1
