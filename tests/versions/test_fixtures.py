"""This build opens every released state folder, and passes for no release that it differs from."""

import contextlib
import json
import sqlite3

import pytest

from tests.links.rig import assert_reaches
from tools.process import free_port
from tools.versions import FIXTURES, libraries, protocol, state

STATES = sorted(FIXTURES.glob("state-*"))
REMEDY = 'Raise FORMAT, and run "make fixtures". See docs/contributing.md.'


def version_of(folder):
    return int(folder.name.rpartition("-")[2])


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(FIXTURES)))


def test_every_format_has_its_state_folder():
    assert set(map(version_of, STATES)) == set(range(1, state.newest_format() + 1)), REMEDY


def test_the_released_messages_change_only_with_the_version():
    released = protocol.RELEASED.read_text()
    assert protocol.may_follow(released, protocol.pin()), "Raise PROTOCOL_VERSION in terms.h."


def changed_unnoticed(released):
    now = libraries.pins()
    return [name for name, pin in released.items() if not protocol.may_follow(pin, now[name])]


def test_a_released_description_changes_only_with_its_version():
    assert not changed_unnoticed(libraries.released()), "Raise the version in its library.toml."


def test_the_guard_notices_a_changed_description():
    version = int(libraries.pins()["cublas"].split()[0])
    assert changed_unnoticed({"cublas": f"{version} other"}) == ["cublas"]
    assert not changed_unnoticed({"cublas": f"{version - 1} other"})


@pytest.mark.parametrize(
    ("version", "ping", "allowed"),
    [
        (5, "ping()  # a comment", True),
        (5, "ping(u8 more)", False),
        (6, "ping(u8 more)", True),
        (4, "ping()", False),
    ],
)
def test_the_guard_notices_a_changed_message(version, ping, allowed):
    text = protocol.SCHEMA.read_text()
    changed = f"{version} {protocol.digest(text.replace('ping()', ping))}"
    assert protocol.may_follow(f"5 {protocol.digest(text)}", changed) == allowed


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
