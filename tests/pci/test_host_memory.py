"""Pinned and registered memory in a slice."""

from tests.quota.conftest import start_guest
from tests.quota.test_host_memory import FULL, ILLEGAL, MAPPED, MIB, assert_children_have_copies


def test_a_forked_child_has_its_own_copy_and_none_of_the_slice(running):
    assert_children_have_copies(start_guest(running.stack, running.address), MIB)


def test_pinned_memory_past_the_heap_names_it(running):
    guest = start_guest(running.stack, running.address)
    assert guest.get("cuMemHostAlloc", 512 * MIB, MAPPED) == FULL
    assert guest.peek(guest.get("cuMemHostAlloc", 512 * MIB, 0)) == ILLEGAL
    assert ["heap of the PCI link is full" in line for line in guest.finish()] == [True, True]


def test_registered_memory_keeps_its_bytes_through_a_fault_and_a_reset(running):
    guest = start_guest(running.stack, running.address)
    own = guest.new_pages(32 * MIB)
    guest.set_bytes(own, 7, 32 * MIB)
    assert guest.call("cuMemHostRegister_v2", own, 32 * MIB, MAPPED) is None
    assert guest.peek(8) == ILLEGAL
    assert guest.call("cuDevicePrimaryCtxReset_v2", 0) is None
    running.assert_works()
    assert guest.get_byte(own) == guest.get_byte(own + 32 * MIB - 1) == 7
    assert not guest.is_shared(own)
