"""A database that is lost, in whole or in part, is never taken for one with fewer tenants."""

import contextlib
import os
import shutil
import sqlite3

import pytest

from tests.links.rig import assert_reaches, complaint, run, wait_until
from tools.versions import FIXTURES, state

PAGE = 4096


def change(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


def zero_page(path, number):
    with path.open("r+b") as file:
        file.seek(number * PAGE)
        file.write(bytes(PAGE))


def replace_with_another_programs(path):
    path.unlink()
    change(path, "CREATE TABLE notes (text)")


DAMAGE = {
    "newer": (lambda path: change(path, "PRAGMA user_version = 99"), "Upgrade vgpu"),
    "text": (lambda path: path.write_text("not a database\n" * 100), "not a database"),
    "foreign": (replace_with_another_programs, "not vgpu's"),
    "missing": (lambda path: path.unlink(), "missing"),
    "empty": (lambda path: os.truncate(path, 0), "empty"),
    "header": (lambda path: os.truncate(path, 50), "cut short"),
    "pages": (lambda path: os.truncate(path, 3 * PAGE), "cut short"),
    "byte": (lambda path: os.truncate(path, path.stat().st_size - 1), "cut short"),
    "zeros": (lambda path: zero_page(path, 5), "damaged"),
    "table": (lambda path: change(path, "DROP TABLE limits"), "damaged"),
    "rows": (lambda path: change(path, "DELETE FROM tenants"), "damaged"),
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("vgpu.db*")}


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_refused_and_left_alone(rig, damage, released):
    if released:
        state.restore(FIXTURES / "state-1", rig.state)
        (rig.state / "vgpud.lock").touch()
    else:
        rig.tenant("add", "vm", "--memory", "1G")
    spoil, cause = DAMAGE[damage]
    spoil(rig.state / "vgpu.db")
    before = contents(rig.state)
    results = [rig.try_tenant(*words.split()) for words in ("list", "add new", "key default")]
    for line in map(complaint, [*results, run(*rig.daemon_command())]):
        assert "vgpu.db" in line and cause in line
        assert damage == "newer" or "Restore it from a backup" in line
    assert contents(rig.state) == before


def test_both_remedies_work(rig):
    way = rig.add("vm", f"unix:{rig.folder}/vm.sock")
    backup = (rig.state / "vgpu.db").rename(rig.folder / "backup")
    assert "move everything out of its folder" in complaint(rig.try_tenant("add", "new"))
    (rig.state / "vgpud.lock").unlink()
    rig.tenant("add", "new")
    shutil.copy(backup, rig.state / "vgpu.db")
    rig.daemon()
    assert_reaches(way)


def test_a_creation_that_was_interrupted_is_no_loss(rig):
    rig.state.mkdir()
    (rig.state / "vgpu.db.new").write_text("half")
    rig.tenant("add", "vm")
    assert list(contents(rig.state)) == ["vgpu.db"]


@pytest.mark.parametrize("damage", ["missing", "byte"])
def test_a_running_daemon_keeps_its_tenants(rig, damage):
    way = rig.add("vm", f"unix:{rig.folder}/vm.sock")
    daemon = rig.daemon()
    DAMAGE[damage][0](rig.state / "vgpu.db")
    before = contents(rig.state)
    wait_until(lambda: "Restore it" in daemon.output())
    assert_reaches(way)
    assert contents(rig.state) == before
