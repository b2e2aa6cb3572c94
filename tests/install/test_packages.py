"""The installed tree, the packages and the tarball are whole, and their units are sound."""

import os
import platform
import re
import shutil
import socket
import sys

import pytest

from tests.install.support import SQUARES, SUM_OF_SQUARES, run, snapshot, succeed
from tools import catalogue, package, vgpu
from tools.process import background, free_port
from tools.project import ROOT, build_dir
from tools.vm.images import LOADER

# By "systemd-analyze security", on which an unconfined service scores 9.6.
MOST_EXPOSURE = {"vgpud.service": 5.5, "vgpu-agent.service": 3.0}


def unpack(file, root):
    succeed("dpkg-deb", "--extract", file, root)
    return root


def test_destdir_gets_a_tree_for_all_users_that_names_no_prefix(tmp_path):
    prefix = tmp_path / "prefix"
    environment = os.environ | {"DESTDIR": str(tmp_path / "stage")}
    succeed("cmake", "--install", build_dir(), "--prefix", prefix, env=environment, umask=0o022)
    assert not prefix.exists()
    tree = snapshot(tmp_path / "stage" / prefix.relative_to("/"))
    assert {"bin/vgpud", "share/man/man1/vgpu.1", "lib/systemd/system/vgpud.service"} < tree.keys()
    for name, (mode, content) in tree.items():
        assert mode & 0o004, name
        assert os.fsencode(tmp_path) not in os.fsencode(content or ""), name


def test_the_hosts_package_is_enough_to_run_a_kernel(packages, tmp_path):
    program = unpack(packages["host"], tmp_path) / "usr/bin/vgpu"
    assert succeed(program, "run", "--backend", "software", SQUARES).stdout == SUM_OF_SQUARES


def test_the_hosts_package_suggests_each_of_nvidias_libraries(packages):
    suggested = succeed("dpkg-deb", "--field", packages["host"], "Suggests").stdout
    assert set(suggested.strip().split(", ")) == set(catalogue.packages("apt")) > {"libcufft-13-0"}


def test_the_guide_installs_each_of_nvidias_libraries():
    words = set((ROOT / "docs/install.md").read_text().split())
    assert {*catalogue.packages("apt"), *catalogue.packages("pip")} - words == set()


def test_the_hosts_package_has_none_of_nvidias_tables_and_says_what_needs_them(packages, tmp_path):
    program = unpack(packages["host"], tmp_path) / "usr/bin/vgpu"
    script = (
        "from ctypes import *; create = CDLL('libcurand.so.10').curandCreateGenerator;"
        "print(*(create(byref(c_void_p()), kind) for kind in (101, 201)))"  # XORWOW and Sobol
    )
    result = succeed(program, "run", "--backend", "software", sys.executable, "-c", script)
    assert result.stdout.split() == ["0", "204"]
    assert "lacks the tables of cuRAND's Sobol generators" in result.stderr


@pytest.mark.parametrize("form", ["guest", "tarball"])
def test_a_guest_needs_only_its_package_or_the_tarball(packages, form, tmp_path):
    if form == "guest":
        tree = unpack(packages[form], tmp_path) / "usr"
    else:
        succeed("tar", "-xf", packages[form], "-C", tree := tmp_path, "--strip-components=1")
    with vgpu.daemon("software", tmp_path / "vgpud.log") as server:
        result = succeed(tree / "bin/vgpu", "run", "--server", server.address, SQUARES)
    assert result.stdout == SUM_OF_SQUARES
    alone = run(tree / "bin/vgpu", "run", "--backend", "software", SQUARES)
    assert "vgpud is not installed here" in alone.stderr


def test_the_tarball_needs_nothing_but_glibc_2_28(packages, from_conda, tmp_path):
    if platform.libc_ver() > ("glibc", "2.37"):
        pytest.skip("a tarball that is built on a newer glibc needs that glibc")
    old = from_conda("glibc-2.28", ["sysroot_linux-64=2.28"]) / "x86_64-conda-linux-gnu/sysroot"
    succeed("tar", "-xf", packages["tarball"], "-C", tmp_path, "--strip-components=1")
    program = tmp_path / "bin/vgpu"
    needed = re.findall(r"NEEDED +(\S+)", succeed("objdump", "-p", program).stdout)
    assert all((old / "lib64" / name).exists() for name in needed), needed
    # It starts itself again, so the old loader has to be named in the file itself.
    loader, old_loader = os.fsencode(LOADER), b"lib64/ld-2.28.so"
    program.write_bytes(
        program.read_bytes().replace(loader, old_loader.ljust(len(loader), b"\0"), 1)
    )
    # glibc itself opens libgcc_s when a thread ends, and this machine's is too new for it.
    folders = f"{old}/lib64:{from_conda('libgcc', ['libgcc'])}/lib"
    on_old = {"cwd": old, "env": {"LD_LIBRARY_PATH": folders, "LD_BIND_NOW": "1"}}

    state, address = ["--state", tmp_path / "state"], f"tls://localhost:{free_port()}"
    succeed(program, "tenant", "add", "vm", "--listen", address, *state, **on_old)
    (tmp_path / "key").write_text(succeed(program, "tenant", "key", "vm", *state, **on_old).stdout)
    host = [vgpu.program("vgpud"), *state, "--listen", f"unix:{tmp_path}/s", "--backend=software"]
    with background(host, tmp_path / "vgpud.log") as daemon:
        daemon.wait_for("listening on tls:")
        report = succeed(
            program, "doctor", "--server", address, "--key", tmp_path / "key", **on_old
        )
    assert re.search(r"ok +kernel", report.stdout)


def test_the_packages_overlap_only_in_what_the_hosts_moves_aside(packages, tmp_path):
    trees = [snapshot(unpack(packages[side], tmp_path / side)) for side in ("guest", "host")]
    common = {f"/{name}" for name in trees[0].keys() & trees[1].keys() if trees[0][name][1]}
    assert common == set(package.SHARED_FILES)


def test_the_packages_depend_on_their_libraries_and_on_nothing_of_nvidias(packages):
    for side in ("guest", "host"):
        needed = succeed("dpkg-deb", "--field", packages[side], "Depends").stdout
        assert all(name in needed for name in ("libc6 (>=", "libssl3", "libsqlite3", "libjansson"))
        assert not re.search("cuda|nvidia|vgpu", needed)


@pytest.mark.parametrize(("side", "unit"), zip(("host", "guest"), MOST_EXPOSURE, strict=True))
def test_a_unit_is_valid_and_hardened(packages, side, unit, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("it needs systemd-analyze")
    file = unpack(packages[side], tmp_path) / "usr/lib/systemd/system" / unit
    file.write_text(re.sub(r"(?m)^(Exec\w+=-?)/usr/", rf"\1{tmp_path}/usr/", file.read_text()))
    checked = succeed("systemd-analyze", "verify", "--man=no", file)
    assert unit not in checked.stdout + checked.stderr
    if "--offline" in succeed("systemd-analyze", "--help").stdout:
        threshold = f"--threshold={MOST_EXPOSURE[unit] * 10:.0f}"
        succeed("systemd-analyze", "security", "--offline=true", threshold, file)


def test_the_modules_source_has_the_products_version():
    version = succeed(vgpu.program("vgpu"), "--version").stdout.split()[1]
    assert f'PACKAGE_VERSION="{version}"' in (ROOT / "src/kmod/dkms.conf").read_text()


def test_vgpud_tells_its_service_manager_once_it_listens(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": f"@{manager.getsockname()[1:].decode()}"}
        options = ["--no-state", "--backend", "null", "--listen", f"unix:{tmp_path}/s"]
        with background([vgpu.program("vgpud"), *options], tmp_path / "log", environment):
            assert manager.recv(100) == b"READY=1"
            assert (tmp_path / "s").is_socket()


def test_wait_outlasts_a_late_server_and_says_why_it_gives_up(tmp_path):
    address = f"unix:{tmp_path}/s"
    wait = [vgpu.program("vgpu"), "wait", "--server", address, "--timeout"]
    server = [vgpu.program("vgpud"), "--no-state", "--backend", "null", "--listen", address]
    with background([*wait, "60"], tmp_path / "wait.log") as patient:
        hasty = run(*wait, "1")
        assert hasty.returncode == 1
        assert f"gave up after 1 s: cannot reach {address}" in hasty.stderr
        with background(server, tmp_path / "vgpud.log"):
            assert patient.popen.wait(60) == 0
