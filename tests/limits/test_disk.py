"""A full or read-only disk gives a clear error, and nothing is lost."""

import os
import re
import subprocess

import pytest

from tests.links.rig import OK, run
from tools import vgpu
from tools.process import background

ROOM = "Make room"
WRITABLE = "writable"


class Disk:
    """A small tmpfs at the rig's state folder, which only commands that start with enter see."""

    def __init__(self, rig):
        self.rig, self.path = rig, rig.state
        self.path.mkdir()
        as_root = os.geteuid() == 0
        unshare = ["unshare", "--mount", *([] if as_root else ["--map-root-user"])]
        if refused := run(*unshare, "true").stderr:
            pytest.skip(f"it needs a mount namespace: {refused}")
        script = 'mount -t tmpfs -o size=512k,mode=700 small "$0" && echo mounted && exec sleep 600'
        command = [*unshare, "sh", "-c", script, self.path]
        holder = rig.stack.enter_context(background(command, rig.folder / "holder.log"))
        holder.wait_for("mounted")
        self.enter = ["nsenter", f"--target={holder.popen.pid}", "--mount"]
        self.enter += [] if as_root else ["--user", "--preserve-credentials"]

    def run(self, *command):
        return run(*self.enter, *command)

    def fill(self):
        assert "No space" in self.run("cp", "/dev/zero", self.path / "filler").stderr

    def make_room(self):
        assert self.run("rm", self.path / "filler").returncode == 0

    def protect(self, option="ro"):
        assert self.run("mount", "-o", f"remount,bind,{option}", self.path).stderr == ""

    def unprotect(self):
        self.protect("rw")

    def try_tenant(self, *words):
        return self.run(vgpu.program("vgpu"), "tenant", *words, "--state", self.path)

    def tenant(self, *words):
        result = self.try_tenant(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def stored(self):
        return self.tenant("list", "--json"), self.tenant("key", "vm")

    def daemon(self, *options):
        return self.rig.start([*self.enter, *self.rig.daemon_command(*options)])


@pytest.fixture
def disk(rig):
    return Disk(rig)


def assert_fails_with(result, remedy):
    assert result.returncode == 1 and remedy in result.stderr.splitlines()[-1], result.stderr


@pytest.mark.parametrize(
    ("spoil", "mend", "remedy"),
    [(Disk.fill, Disk.make_room, ROOM), (Disk.protect, Disk.unprotect, WRITABLE)],
    ids=["full", "read-only"],
)
class TestBadDisk:
    def test_changes_are_refused_and_the_tenants_are_kept(self, disk, spoil, mend, remedy):
        disk.tenant("add", "vm", "--memory", "1G")
        before = disk.stored()
        spoil(disk)
        for change in ("add other", "set vm --memory 2G", "remove vm"):
            assert_fails_with(disk.try_tenant(*change.split()), remedy)
            assert disk.stored() == before
        mend(disk)
        disk.tenant("set", "vm", "--memory", "2G")
        assert disk.stored() != before

    def test_a_first_start_says_why_it_cannot_and_leaves_no_wreck(self, disk, spoil, mend, remedy):
        spoil(disk)
        assert_fails_with(disk.run(*disk.rig.daemon_command()), remedy)
        assert_fails_with(disk.try_tenant("add", "vm"), remedy)
        mend(disk)
        disk.daemon()
        disk.tenant("add", "vm")

    def test_a_trace_that_cannot_be_written_is_named(self, disk, spoil, mend, remedy):
        spoil(disk)
        with vgpu.daemon("null", disk.rig.folder / "vgpud.log") as daemon:
            launcher = vgpu.run_with(server=daemon.address, trace=disk.path / "trace")
            (line,) = disk.run(*launcher, "nvidia-smi", "-L").stderr.splitlines()
        assert "trace" in line and re.search("No space|Read-only", line)


def test_vgpud_restarts_and_serves_on_a_full_disk(disk, scenario):
    address = f"unix:{disk.rig.folder}/vm.sock"
    disk.tenant("add", "vm", "--listen", address)
    disk.fill()
    disk.daemon()
    assert scenario(address, "prepare decode").finish() == ([OK, OK], [])


def test_vgpud_names_a_read_only_state_folder_and_keeps_its_tenants(disk):
    disk.tenant("add", "vm")
    before = disk.stored()
    disk.protect()
    assert_fails_with(disk.run(*disk.rig.daemon_command()), WRITABLE)
    assert disk.stored() == before


def test_a_pci_file_on_a_full_disk_is_named(disk):
    disk.fill()
    address = f"pci:{disk.path}/region"
    command = [vgpu.program("vgpud"), "--no-state", "--backend", "null", "--listen", address]
    assert_fails_with(disk.run(*command), ROOM)


def test_output_that_does_not_fit_is_a_failure(rig):
    rig.daemon()
    for words in (
        f"tenant key default --state {rig.state}",
        f"tenant list --json --state {rig.state}",
        f"top --interval 10ms --state {rig.state}",
        f"top --json --interval 10ms --state {rig.state}",
        f"smi --server {rig.local}",
    ):
        with open("/dev/full", "w") as full:
            command = [vgpu.program("vgpu"), *words.split()]
            result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert_fails_with(result, "cannot write the output")
