"""This build serves every released guest, and opens every released state folder."""

import contextlib
import json
import sqlite3

import pytest

from tests.links.rig import assert_reaches
from tools.process import free_port
from tools.project import HarnessError
from tools.versions import FIXTURES, layout, state, stream

PROTOCOLS = sorted(FIXTURES.glob("protocol-*"))
STATES = sorted(FIXTURES.glob("state-*"))
REMEDY = 'If this version is not yet released, run "make fixtures". See docs/contributing.md.'


def version_of(folder):
    return int(folder.name.rpartition("-")[2])


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(FIXTURES)))


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """By whether the arena is shared."""
    folder = tmp_path_factory.mktemp("hosts")
    with (
        stream.host(False, folder / "private.log") as private,
        stream.host(True, folder / "shared.log") as shared,
    ):
        yield {False: private, True: shared}


def replay(path, hosts, lines):
    server = hosts[stream.has_shared_arena(path.stem)]
    stream.replay(lines, server, layout.load(path.with_name("layout.json")))


def test_every_version_has_its_fixtures():
    assert set(map(version_of, PROTOCOLS)) == set(range(1, layout.newest_protocol() + 1)), REMEDY
    assert set(map(version_of, STATES)) == set(range(1, state.newest_format() + 1)), REMEDY


@each(PROTOCOLS)
def test_no_released_message_has_changed(path):
    current = layout.from_schema(layout.SCHEMA.read_text())
    assert not layout.breaches(layout.load(path / "layout.json"), version_of(path), current), REMEDY


@pytest.mark.parametrize(
    ("old", "new", "breach"),
    [
        ("ping()", "ping(u8 more)", "ping has changed"),
        ("u64 hint", "u32 hint", "address_reserve has changed"),
        ("(event start, event end)", "(event end, event start)", "event_elapsed has changed"),
        ("ping()", "ping()\n999 queued since 1 pong()", "pong is new"),
        ("ping()", "ping()\n999 queued since 2 pong()", ""),
    ],
)
def test_the_guard_allows_only_new_messages_in_new_versions(old, new, breach):
    text = layout.SCHEMA.read_text()
    assert old in text
    found = layout.breaches(layout.from_schema(text), 1, layout.from_schema(text.replace(old, new)))
    assert [line[: len(breach)] for line in found] == [breach] * bool(breach)


@each(PROTOCOLS)
def test_the_recordings_hold_every_message(path):
    lines = [line for scene in path.glob("*.stream") for line in scene.read_text().splitlines()]
    names = {message["name"] for message in layout.load(path / "layout.json").values()}
    missing = names - {line.split()[1] for line in lines}
    assert not missing, "Make a scene in scenes.c cause these."


@each(sorted(FIXTURES.glob("protocol-*/*.stream")))
def test_a_released_guest_gets_the_answers_that_it_got_then(path, hosts):
    replay(path, hosts, path.read_text().splitlines())


@pytest.mark.parametrize(("scene", "dropped"), [("kernels", "launch"), ("shared-copies", "fill")])
def test_a_replay_notices_work_that_was_not_done(hosts, scene, dropped):
    path = PROTOCOLS[0] / f"{scene}.stream"
    lines = [line for line in path.read_text().splitlines() if line.split()[1] != dropped]
    with pytest.raises(HarnessError, match="download_bulk: its data was|the arena held"):
        replay(path, hosts, lines)


def as_far_as(now, then):
    """A later release may say more."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as(now.get(key), value) for key, value in then.items()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


@each(STATES)
def test_a_released_state_folder_keeps_its_tenants_and_their_keys(path, rig):
    state.restore(path, rig.state)
    expected = json.loads((path / "expected.json").read_text())
    assert as_far_as(state.describe(rig.state), expected) == expected, REMEDY

    address, key = f"tls://127.0.0.1:{free_port()}", rig.folder / "key"
    key.write_text(expected["key"])
    rig.tenant("set", "vm", "--listen", address)
    assert state.ADDRESS not in rig.tenant("list", "--json")
    rig.daemon()
    assert_reaches({"server": address, "key": key})


def test_the_tables_change_only_with_the_format(rig):
    def tables(folder):
        with contextlib.closing(sqlite3.connect(folder / "vgpu.db")) as database:
            return sorted(database.execute("SELECT name, sql FROM sqlite_master"))

    state.restore(FIXTURES / f"state-{state.newest_format()}", rig.folder / "released")
    rig.tenant("add", "vm")
    assert tables(rig.state) == tables(rig.folder / "released"), REMEDY
