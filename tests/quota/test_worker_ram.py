"""Workers' own RAM counts towards --host-memory when a further program asks to be admitted."""

from tests.links.rig import assert_reaches, refusal, workers
from tests.sandbox.site import status_of

MIB = 1 << 20


def admit_until_refused(host, guests):
    """Starts that many at once, and returns those that got a context."""
    started = []
    for _ in range(guests):
        started.append(host.guest(context=False))
        started[-1].send("open_context()")
    return [guest for guest in started if guest.popen.stdout.readline() == "None\n"]


def test_a_crowd_of_programs_is_held_to_the_limit(host):
    host.start("--host-memory", "4M")
    admitted = admit_until_refused(host, 16)
    assert 2 <= len(admitted) < 16
    held = sorted(int(status_of(pid)["RssAnon"][0]) << 10 for pid in workers(host.daemon))
    assert sum(held[:-1]) < 4 * MIB
    line = refusal({"server": host.address("a")})
    assert "limit of 4M of host memory" in line and "--host-memory" in line
    assert_reaches({"server": host.address("b")})
    assert isinstance(admitted[0].allocate(MIB), int)
    for guest in admitted:
        guest.finish()
    assert_reaches({"server": host.address("a")})


def test_the_first_program_is_always_admitted(host):
    host.start("--host-memory", "1M")
    first = host.guest()
    assert isinstance(first.get("cuMemAllocManaged", MIB, 1), int)
    assert "--host-memory" in refusal({"server": host.address("a")})


def test_charged_pages_count_once_and_device_memory_not_at_all(host):
    host.start("--host-memory", "96M")
    guest = host.guest()
    pinned, device = guest.get("cuMemHostAlloc", 32 * MIB, 0), guest.allocate(128 * MIB)
    guest.fill(pinned, 32 * MIB, 1)
    assert guest.call("cuMemcpy", device, pinned, 32 * MIB) is None
    assert isinstance(guest.capture_upload(32 * MIB), int)
    assert_reaches({"server": host.address("a")})
    host.rig.tenant("set", "a", "--host-memory", "65600K")
    assert "--host-memory" in refusal({"server": host.address("a")})
