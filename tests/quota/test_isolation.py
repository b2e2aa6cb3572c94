"""Nothing of one tenant's reaches another."""

import re
from pathlib import Path

import pytest

from tests.links.rig import workers

MIB = 1 << 20
SECRET = 0xC3

WAYS = {
    "plain": lambda guest, size: guest.allocate(size),
    "pool": lambda guest, size: guest.get("cuMemAllocAsync", size, 0),
    "virtual": lambda guest, size: guest.map_anew(guest.create(size), size),
    "managed": lambda guest, size: guest.get("cuMemAllocManaged", size, 1),
    "pinned": lambda guest, size: guest.get("cuMemHostAlloc", size, 0),
}


def test_new_memory_holds_only_zeros(host, subtests):
    # The software device's new memory holds junk, which stands for what a GPU's last user left.
    host.start()
    first = host.guest("a")
    for allocate in WAYS.values():
        assert first.fill(allocate(first, 2 * MIB), 2 * MIB, SECRET) is None
    first.finish()
    second = host.guest("b")
    assert second.distinct_bytes(second.allocate(100), 100) == [0]
    for way, allocate in WAYS.items():
        for size in (2 * MIB, 18 * MIB):
            with subtests.test(way, size=size):
                assert second.distinct_bytes(allocate(second, size), size) == [0]


def test_memory_created_without_a_context_is_cleared_too(host):
    host.start()
    guest = host.guest(context=False)
    address = guest.map_anew(guest.create(2 * MIB), 2 * MIB)
    guest.open_context()
    assert guest.distinct_bytes(address, 2 * MIB) == [0]


def clearing_addresses(daemon):
    """Each worker reserves as many as its device has bytes."""
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in workers(daemon))
    ranges = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"^(\w+)-(\w+) ---p", maps, re.M)]
    return [start for start, end in ranges if end - start == 4096 * MIB]


def test_memory_is_cleared_where_a_kernel_cannot_look_for_it(host):
    host.start(daemon=["--sandbox-without", "dumps,uid"])
    guest = host.guest()
    guest.allocate(2 * MIB)
    (secret,) = clearing_addresses(host.daemon)
    assert guest.peek(secret) == guest.allocate(2 * MIB) == "CUDA_ERROR_ILLEGAL_ADDRESS"
    for _ in range(5):
        host.guest().allocate(2 * MIB)
    # Linux's own choices for all processes lie within 16 TiB.
    addresses = clearing_addresses(host.daemon)
    assert len(set(addresses)) == 6 and min(addresses) < 110 << 40


@pytest.mark.parametrize("way", ["plain", "pinned"])
def test_another_tenants_pointers_and_handles_are_useless(host, way):
    host.start()
    owner, other = host.guest("a"), host.guest("b")
    WAYS[way](owner, 8 * MIB)
    address, memory = WAYS[way](owner, 2 * MIB), owner.create(2 * MIB)
    stream, module = owner.get("cuStreamCreate", 0), owner.load()
    owner.fill(address, 2 * MIB, SECRET)

    assert other.free(address) == "CUDA_ERROR_INVALID_VALUE"
    assert other.map_anew(memory, 2 * MIB) == "CUDA_ERROR_INVALID_VALUE"
    assert other.call("cuStreamDestroy_v2", stream) == "CUDA_ERROR_INVALID_HANDLE"
    assert other.call("cuModuleUnload", module) == "CUDA_ERROR_INVALID_HANDLE"
    assert other.peek(address) == "CUDA_ERROR_ILLEGAL_ADDRESS"
    assert owner.peek(address) == [SECRET]
    assert owner.call("cuStreamSynchronize", stream) is None
