"""The region's common heap, from which programs borrow pinned memory."""

import os
import signal

import pytest

from tests.links.rig import wait_until

MIB = 1024
HEAP_START = 122 << 20


def heap_is_clear(link):
    with link.file.open("rb") as file:
        file.seek(HEAP_START)
        return all(piece == bytes(1 << 20) for piece in iter(lambda: file.read(1 << 20), b""))


@pytest.mark.parametrize(("size", "count"), [(128 * MIB, 1), (1300, 101)])
def test_one_program_pins_128_mib(running, size, count):
    program = running.pinner()
    assert program.ask("pin", size, count) == str(count)
    assert program.ask("check") == "True"


def test_fifteen_programs_pin_10_mib_each_and_one_can_have_the_rest(running):
    programs = [running.pinner() for _ in range(15)]
    assert [program.ask("pin", 10 * MIB) for program in programs] == ["1"] * 15
    assert [program.ask("check") for program in programs] == ["True"] * 15
    for program in programs:
        program.ask("free")
        assert program.ask("pin", 2 * MIB) == "1"
    assert programs[0].ask("pin", 128 * MIB) == "1"


def test_a_pin_is_put_together_from_scattered_units(running):
    first, second = running.pinner(), running.pinner()
    assert first.ask("pin", 2 * MIB, 68) == "68"
    first.ask("free", 2)
    assert second.ask("pin", 60 * MIB) == "1"
    assert (first.ask("check"), second.ask("check")) == ("True", "True")


def test_a_pin_that_does_not_fit_works_and_keeps_nothing(running):
    first, second = running.pinner(), running.pinner()
    assert first.ask("pin", 140 * MIB) == "0"
    assert second.ask("pin", 128 * MIB) == "1"
    assert first.ask("check") == "True"


@pytest.mark.parametrize("margin", [0, 100])
def test_registered_pages_may_span_units(running, margin):
    assert running.pinner().ask("register", 9 * MIB, margin) == "True"
    assert heap_is_clear(running)


def test_a_forked_child_has_a_copy_and_keeps_no_loan(running):
    program = running.pinner()
    assert program.ask("pin", 20 * MIB) == "1"
    assert program.ask("fork") == "True"
    program.ask("free")
    assert running.pinner().ask("pin", 128 * MIB) == "1"


@pytest.mark.parametrize("how", ["free", "reset", "kill"])
def test_memory_comes_back_clear(running, how):
    first, second = running.pinner(), running.pinner()
    assert first.ask("pin", 100 * MIB) == "1"
    assert not heap_is_clear(running)
    assert second.ask("pin", 40 * MIB) == "0"
    if how == "kill":
        first.popen.kill()
        first.popen.wait()
    else:
        first.ask(how)
        assert heap_is_clear(running)
    assert second.ask("pin", 128 * MIB) == "1"
    second.ask("free")
    assert heap_is_clear(running)


def test_a_program_that_is_cut_off_keeps_its_memory_until_it_ends(running):
    first, second = running.pinner(), running.pinner()
    assert first.ask("pin", 100 * MIB) == "1"
    workers = running.host.children()
    second.popen.kill()
    wait_until(lambda: len(running.host.children()) < len(workers))
    os.kill(*running.host.children(), signal.SIGKILL)
    running.agent.wait_for("cut off a program")
    third = running.pinner()
    assert third.ask("pin", 40 * MIB) == "0"
    assert not heap_is_clear(running)
    first.popen.kill()
    wait_until(lambda: heap_is_clear(running))
    assert third.ask("pin", 128 * MIB) == "1"
