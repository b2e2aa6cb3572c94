"""A tenant's memory quotas hold across its processes, and every way of allocating."""

import pytest

from tests.links.rig import wait_until

MIB = 1 << 20
GIB = 1 << 30
FULL = "CUDA_ERROR_OUT_OF_MEMORY"
SPOILED = "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"
STACK, PRINTF, HEAP = 0, 1, 2


def raise_stack(guest, size):
    threads = guest.get("cuDeviceGetAttribute", 16, 0) * guest.get("cuDeviceGetAttribute", 39, 0)
    return guest.call("cuCtxSetLimit", STACK, 1024 + size // threads)


def free_async(guest, address):
    guest.call("cuMemFreeAsync", address, 0)
    guest.call("cuStreamSynchronize", 0)


# How to take memory, and how to give it back.
WAYS = {
    "plain": (lambda g, size: g.allocate(size), lambda g, it: g.free(it)),
    "pool": (lambda g, size: g.get("cuMemAllocAsync", size, 0), free_async),
    "managed": (lambda g, size: g.get("cuMemAllocManaged", size, 1), lambda g, it: g.free(it)),
    "virtual": (lambda g, size: g.create(size), lambda g, it: g.call("cuMemRelease", it)),
    "variable": (lambda g, size: g.load(size), lambda g, it: g.call("cuModuleUnload", it)),
    "heap": (
        lambda g, size: g.call("cuCtxSetLimit", HEAP, 8 * MIB + size),
        lambda g, _: g.call("cuCtxSetLimit", HEAP, 8 * MIB),
    ),
    "stack": (raise_stack, lambda g, _: g.call("cuCtxSetLimit", STACK, 1024)),
}


def test_every_way_of_allocating_counts_across_processes(host, subtests):
    host.start("--memory", "64M")
    guest, sibling = host.guest(), host.guest()
    sibling.allocate(24 * MIB)
    for way, (take, give_back) in WAYS.items():
        with subtests.test(way):
            assert take(guest, 42 * MIB) == FULL
            taken = take(guest, 32 * MIB)
            assert taken != FULL
            assert sibling.nvml_memory()[2] in (55, 56)
            assert sibling.allocate(10 * MIB) == FULL
            give_back(guest, taken)
            assert guest.cuda_memory() == (64, 40)
    (line,) = guest.finish()
    assert "quota of 64M" in line and "vgpu tenant set a --memory" in line


def test_reserving_is_free_and_memory_counts_while_it_is_mapped(host):
    host.start("--memory", "64M")
    guest = host.guest(context=False)
    assert isinstance(guest.reserve(32 * GIB), int)
    assert guest.create(66 * MIB) == guest.create(2**64 - 2 * MIB) == FULL
    assert guest.nvml_memory() == (64, 64, 0)
    memory = guest.create(40 * MIB)
    addresses = [guest.map_anew(memory, 40 * MIB) for _ in range(2)]
    guest.call("cuMemRelease", memory)
    for address in addresses:
        assert guest.nvml_memory() == (64, 24, 40)
        assert guest.call("cuMemUnmap", address, 40 * MIB) is None
    assert guest.nvml_memory() == (64, 64, 0)


def test_cuda_and_nvml_show_the_quota_and_the_tenants_own_use(host):
    host.start("--memory", "64M", VGPU_SOFTWARE_DEVICES=2)
    first, second, stranger = host.guest(), host.guest(), host.guest("b")
    monitor = host.guest(context=False)
    first.allocate(10 * MIB), second.allocate(20 * MIB), stranger.allocate(100 * MIB)
    assert first.get("cuDeviceTotalMem_v2", 0) == 64 * MIB
    assert first.cuda_memory() == second.cuda_memory() == (64, 34)
    assert monitor.nvml_memory() == (64, 34, 30)
    assert monitor.nvml_processes() == {first.popen.pid: 10, second.popen.pid: 20}
    assert stranger.nvml_processes() == {stranger.popen.pid: 100}
    assert stranger.cuda_memory()[0] == 4096

    first.open_context(1)
    assert first.take_all(16 * MIB) == 4
    assert [monitor.nvml_memory(index)[2] for index in (0, 1)] == [30, 64]


def test_a_guest_that_is_given_the_second_gpu_is_charged_on_it(host):
    host.start("--memory", "64M", "--gpus", "1", VGPU_SOFTWARE_DEVICES=2)
    first = host.guest()
    first.allocate(40 * MIB)
    host.rig.tenant("set", "a", "--gpus", "0,1")
    assert [host.guest().nvml_memory(index)[2] for index in (0, 1)] == [0, 40]


def test_processes_that_race_get_exactly_the_quota(host):
    host.start("--memory", "160M")
    guests = [host.guest() for _ in range(4)]
    for guest in guests:
        guest.send(f"take_all({2 * MIB})")
    assert sum(guest.receive() for guest in guests) == 80


def test_a_change_takes_effect_at_once_and_takes_nothing_away(host):
    host.start()
    guest = host.guest()
    held = guest.allocate(40 * MIB)
    guest.fill(held, MIB, 7)
    host.rig.tenant("set", "a", "--memory", "32M")
    assert guest.cuda_memory() == (32, 0)
    assert guest.allocate(1) == FULL
    assert guest.distinct_bytes(held, MIB) == [7]
    host.rig.tenant("set", "a", "--memory", "48M")
    assert guest.take_all(2 * MIB) == 4
    host.rig.tenant("set", "a", "--memory", "none")
    assert guest.allocate(100 * MIB) != FULL


def test_the_guests_environment_changes_nothing(host):
    # The tests of the worker's guards show the same of a guest without vgpu's libraries.
    host.start("--memory", "64M")
    guest = host.guest(VGPU_DISABLE="all", VGPU_SOFTWARE_MEMORY_MIB="9999")
    assert guest.take_all(16 * MIB) == 4


@pytest.mark.parametrize("ending", ["killed", "reset"])
def test_memory_comes_back(host, ending):
    host.start("--memory", "64M")
    guest, sibling = host.guest(), host.guest()
    for way, (take, _) in WAYS.items():
        if ending == "killed" or way not in ("virtual", "pool"):
            assert take(guest, 8 * MIB) != FULL
    assert sibling.cuda_memory()[1] < 40
    if ending == "killed":
        guest.popen.kill()
        wait_until(lambda: sibling.cuda_memory() == (64, 64))
    else:
        assert guest.call("cuDevicePrimaryCtxReset_v2", 0) is None
    assert sibling.take_all(16 * MIB) == 4


def test_host_memory_is_bounded(host, subtests):
    host.start("--host-memory", "8M")
    sibling = host.guest()
    sibling.get("cuMemHostAlloc", 4 * MIB, 0)
    # What fits in the rest, and what does not.
    for way, arguments in {
        "get": [("cuMemAllocManaged", size, 1) for size in (3 * MIB, 5 * MIB)],
        "load": [(4, 3 * MIB), (4, 5 * MIB)],
        "capture_upload": [(3 * MIB,), (5 * MIB,)],
        "capture_launches": [(3000,), (5000,)],
    }.items():
        with subtests.test(way):
            guest = host.guest()
            assert isinstance(getattr(guest, way)(*arguments[0]), int)
            refusal = SPOILED if way.startswith("capture") else FULL
            assert getattr(guest, way)(*arguments[1]) == refusal
            assert any("8M of host memory" in line for line in guest.finish())
            wait_until(lambda: len(sibling.nvml_processes()) == 1)


def test_pinned_memory_past_the_bound_stays_in_the_guest(host):
    host.start("--host-memory", "8M")
    guest = host.guest()
    pinned, device = guest.get("cuMemHostAlloc", 16 * MIB, 0), guest.allocate(16 * MIB)
    guest.fill(pinned, 16 * MIB, 9)
    assert guest.call("cuMemcpy", device, pinned, 16 * MIB) is None
    assert guest.distinct_bytes(device, 16 * MIB) == [9]
    assert guest.get("cuMemHostGetDevicePointer_v2", pinned, 0) == "CUDA_ERROR_NOT_SUPPORTED"


def test_a_printf_buffer_counts_as_host_memory_until_a_reset(host):
    host.start("--host-memory", "512M")
    first, second = host.guest(), host.guest()
    assert first.call("cuCtxSetLimit", PRINTF, 600 * MIB) == FULL
    assert first.get("cuCtxGetLimit", PRINTF) == MIB
    assert first.call("cuCtxSetLimit", PRINTF, 300 * MIB) is None
    assert second.call("cuCtxSetLimit", PRINTF, 300 * MIB) == FULL
    assert first.call("cuDevicePrimaryCtxReset_v2", 0) is None
    assert second.call("cuCtxSetLimit", PRINTF, 300 * MIB) is None


def test_pool_memory_that_outlives_its_context_still_counts(host):
    host.start("--memory", "64M")
    guest, sibling = host.guest(), host.guest()
    address = guest.get("cuMemAllocAsync", 40 * MIB, 0)
    assert guest.call("cuDevicePrimaryCtxReset_v2", 0) is None
    assert sibling.allocate(40 * MIB) == FULL
    guest.open_context()
    free_async(guest, address)
    wait_until(lambda: sibling.allocate(40 * MIB) != FULL)


def test_a_pools_idle_memory_gives_way_without_a_word(host, subtests):
    host.start("--memory", "64M")
    guest = host.guest()
    for way, (take, give_back) in WAYS.items():
        with subtests.test(way):
            guest.call("cuMemFreeAsync", guest.get("cuMemAllocAsync", 30 * MIB, 0), 0)
            while guest.call("cuStreamQuery", 0):
                pass
            taken = take(guest, 50 * MIB)
            assert taken != FULL
            give_back(guest, taken)
    assert guest.finish() == []


def test_what_was_just_freed_is_there_for_every_way_of_allocating(host, subtests):
    host.start("--memory", "64M")
    guest = host.guest()
    for way, (take, give_back) in WAYS.items():
        with subtests.test(way):
            for _ in range(5):
                guest.free(guest.allocate(60 * MIB))
                taken = take(guest, 50 * MIB)
                assert taken != FULL
                give_back(guest, taken)
    assert guest.finish() == []
