"""Host memory goes back when the graph or stream that needed it is gone."""

import pytest

from tests.links.rig import wait_until

MIB = 1 << 20
SIZE = 2 * MIB


class Copies:
    """A guest with ordinary memory full of ones, and room for it on the device."""

    def __init__(self, host):
        host.start("--host-memory", "16M")
        self.host, self.guest = host, host.guest()
        self.source, self.target = self.guest.new_pages(2 * SIZE), self.guest.allocate(2 * SIZE)
        self.guest.set_bytes(self.source, 1, 2 * SIZE)

    def graph(self, size=SIZE):
        return self.guest.copy_graph(self.target, self.source, size)

    def executable(self, size=SIZE):
        return self.guest.instantiate_once(self.graph(size))

    def do(self, *arguments):
        assert self.guest.call(*arguments) is None

    def await_held(self, mebibytes):
        wait_until(lambda: self.host.rig.shown("a")["use"]["host_memory"] // MIB == mebibytes)


@pytest.fixture
def copies(host):
    return Copies(host)


def test_a_mirror_lasts_until_its_last_executable_is_destroyed(copies):
    first, second = copies.executable(), copies.executable()
    copies.do("cuGraphExecDestroy", first)
    copies.do("cuGraphLaunch", second, 0)
    assert copies.guest.distinct_bytes(copies.target, SIZE) == [1]
    copies.await_held(2)
    copies.do("cuGraphExecDestroy", second)
    copies.await_held(0)


def test_a_mirror_outlives_its_executable_until_the_launch_has_ended(copies):
    executable = copies.executable()
    copies.do("cuGraphLaunch", executable, copies.guest.held_stream())
    copies.do("cuGraphExecDestroy", executable)
    copies.do("cuGraphDestroy", copies.graph(SIZE - 1))
    copies.guest.release_streams()
    copies.await_held(0)
    copies.do("cuCtxSynchronize")
    assert copies.guest.distinct_bytes(copies.target, SIZE) == [1]


def test_an_update_and_a_spoiled_capture_give_theirs_back(copies):
    executable, larger = copies.executable(), copies.graph(2 * SIZE)
    copies.do("cuGraphExecUpdate_v2", executable, larger, 0)
    copies.do("cuGraphDestroy", larger)
    assert "INVALIDATED" in copies.guest.spoil_capture(copies.target, copies.source, MIB)
    copies.await_held(4)
    copies.do("cuGraphLaunch", executable, 0)
    assert copies.guest.distinct_bytes(copies.target, 2 * SIZE) == [1]


def test_graphs_come_and_go_beside_a_stream_that_never_ends(copies):
    copies.guest.held_stream()
    stream = copies.guest.get("cuStreamCreate", 1)
    for extra in range(40):
        executable = copies.executable(SIZE + 64 * extra)
        copies.do("cuGraphLaunch", executable, stream)
        copies.do("cuStreamSynchronize", stream)
        copies.do("cuGraphExecDestroy", executable)
    copies.guest.release_streams()
    copies.await_held(0)


def test_a_destroyed_stream_gives_back_its_staging(copies):
    stream = copies.guest.get("cuStreamCreate", 1)
    copies.do("cuMemHostRegister_v2", copies.source, SIZE, 0)
    copies.do("cuMemcpyDtoHAsync_v2", copies.source, copies.target, SIZE, stream)
    copies.await_held(4)
    copies.do("cuStreamDestroy_v2", stream)
    copies.await_held(0)
