"""vgpu install changes only what it must, and vgpu uninstall takes all of that back."""

import itertools
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.install.support import SQUARES, SUM_OF_SQUARES, run, snapshot, succeed
from tools import catalogue, vgpu
from tools.project import build_dir

LIBRARIES = "usr/lib/x86_64-linux-gnu"
DROP_IN = "etc/systemd/system/ollama.service.d/50-vgpu.conf"
OLLAMA = ("--service", "ollama")


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def root():
    """In memory, since every step is flushed to the disk."""
    with tempfile.TemporaryDirectory(prefix="vgpu-", dir="/dev/shm") as folder:
        yield with_ollama(Path(folder, "root"))


def with_ollama(system):
    write(system / "etc/systemd/system/ollama.service", "[Service]\nExecStart=/bin/ollama serve\n")
    write(system / "etc/ld.so.preload", "/lib/audit.so\n")
    write(system / "usr/local/lib/ollama/cuda_v13/libcudart.so.13", "Ollama's own")
    write(system / LIBRARIES / "libcudart.so.12", "the toolkit's")
    return system


def command(verb, root, *options, program=None):
    return [program or vgpu.program("vgpu"), verb, "--root", root, *options]


def copy_of_build(prefix):
    for part in ("bin", "lib/vgpu/guest", "lib/vgpu/bin", "lib/vgpu/systemd", "lib/systemd"):
        shutil.copytree(build_dir() / part, prefix / part, symlinks=True)
    return prefix / "bin/vgpu"


def variables_in(drop_in):
    """As systemd reads them. A percent sign or a quote that is left bare is an error."""
    lines = re.findall(r"^Environment=(.*)", drop_in.read_text(), re.MULTILINE)
    values = [re.fullmatch(r'"((?:[^"\\%]|\\["\'\\]|%%)*)"', line)[1] for line in lines]
    return dict(re.sub(r"[\\%](.)", r"\1", value).split("=", 1) for value in values)


def test_it_only_adds_and_a_second_run_changes_nothing(root):
    before = snapshot(root)
    succeed(*command("install", root, *OLLAMA), umask=0o077)
    after = snapshot(root)
    assert before.items() <= after.items()
    assert after[DROP_IN][0] == 0o100644
    assert (root / LIBRARIES / "libcuda.so.1").resolve().name == "libvgpu-cuda.so"
    assert (root / LIBRARIES / "libnvidia-ml.so.1").resolve().name == "libvgpu-nvml.so"
    assert (root / "etc/systemd/system/multi-user.target.wants/vgpu-agent.service").is_file()

    again = succeed(*command("install", root, "--service", "ollama.service"))
    assert again.stdout == "There was nothing to change.\n"
    assert snapshot(root) == after


@pytest.mark.parametrize("options", [(), OLLAMA])
@pytest.mark.parametrize("empty", [False, True])
def test_uninstall_leaves_the_system_as_it_was(root, empty, options):
    if empty:
        shutil.rmtree(root)
        root.mkdir()
    before = snapshot(root)
    succeed(*command("install", root, *OLLAMA))
    for _ in range(2):
        succeed(*command("uninstall", root, *options))
        assert snapshot(root) == before


def test_an_install_of_fewer_libraries_gains_the_others_and_all_are_removed(root):
    before = snapshot(root)
    succeed(*command("install", root))
    record = root / "etc/vgpu-installed"
    for soname in catalogue.sonames():
        (root / LIBRARIES / soname).unlink()
        record.write_text(re.sub(rf"(?m)^link\t.*/{soname}\n", "", record.read_text()))
    succeed(*command("install", root))
    for soname in catalogue.sonames():
        assert (root / LIBRARIES / soname).samefile(build_dir() / "lib/vgpu/guest" / soname)
    succeed(*command("uninstall", root))
    assert snapshot(root) == before


def test_the_links_stay_until_the_last_service_has_gone(root):
    before = snapshot(root)
    succeed(*command("install", root, *OLLAMA))
    with_one = snapshot(root)
    added = succeed(*command("install", root, "--service", r"a\x2db@1"))
    assert r"there is no a\x2db@1.service yet" in added.stderr
    succeed(*command("uninstall", root, "--service", r"a\x2db@1"))
    assert snapshot(root) == with_one
    succeed(*command("uninstall", root, *OLLAMA))
    assert snapshot(root) == before


def test_uninstall_keeps_what_others_have_put_there_since(root):
    succeed(*command("install", root, *OLLAMA))
    driver, override = (
        root / LIBRARIES / "libcuda.so.1",
        (root / DROP_IN).with_name("override.conf"),
    )
    driver.unlink()
    driver.symlink_to("libcuda.so.580.95")
    write(override, "[Service]\n")
    succeed(*command("uninstall", root))
    assert os.readlink(driver) == "libcuda.so.580.95"
    assert list(override.parent.iterdir()) == [override]


@pytest.mark.parametrize(
    "file",
    [
        f"{LIBRARIES}/libcuda.so.1",
        f"{LIBRARIES}/nvidia/current/libcuda.so.580.95",
        "usr/lib64/libnvidia-ml.so.1",
        "opt/driver/libcuda.so.1",
        "proc/driver/nvidia/version",
    ],
)
def test_it_refuses_to_shadow_nvidias_driver(root, file):
    write(root / file, "NVIDIA's")
    write(root / "etc/ld.so.conf.d/driver.conf", "# by hand\n/opt/driver\n")
    before = snapshot(root)
    result = run(*command("install", root, *OLLAMA))
    assert result.returncode == 1
    assert f"{file} belongs to NVIDIA's driver" in result.stderr
    assert snapshot(root) == before


def test_a_failure_takes_back_what_was_done_before_it(root):
    write(root / DROP_IN, "the operator's own")
    before = snapshot(root)
    result = run(*command("install", root, *OLLAMA))
    assert result.returncode == 1
    assert "50-vgpu.conf is in the way" in result.stderr
    assert snapshot(root) == before


@pytest.mark.parametrize("call", ["mkdirat", "symlinkat", "renameat"])
def test_a_full_disk_is_named_and_nothing_is_left(root, call, tmp_path):
    before = snapshot(root)
    filling = ["strace", "-o", tmp_path / "log", f"--inject={call}:error=ENOSPC:when=2+"]
    result = run(*filling, *command("install", root, *OLLAMA))
    assert result.returncode == 1
    assert "No space left on device. Make room" in result.stderr
    assert snapshot(root) == before


@pytest.mark.parametrize("name", ["../ollama", "a b", "a\nb", ".service", "x" * 250, "vgpu-agent"])
def test_a_bad_name_is_refused(root, name):
    before = snapshot(root)
    assert run(*command("install", root, "--service", name)).returncode == 2
    assert snapshot(root) == before


def test_no_link_leads_out_of_the_root(root, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    inside = root / outside.relative_to("/")
    inside.mkdir(parents=True)
    (root / "usr/local/bin").symlink_to(outside)
    succeed(*command("install", root, *OLLAMA))
    assert (inside / "nvidia-smi").is_symlink()
    assert not list(outside.iterdir())


@pytest.mark.parametrize("file", ["ollama.service", "ollama.service.d/override.conf"])
def test_a_services_own_preload_is_joined_with_vgpus(root, file):
    own = root / "etc/systemd/system" / file
    text = '[Service]\n#Environment=LD_PRELOAD=no.so\nEnvironment=A=1 \\\n "LD_PRELOAD={}" B=2\n'
    write(own, text.format("a.so libcudart.so.12"))
    before = snapshot(root)
    succeed(*command("install", root, *OLLAMA))
    ours = variables_in(root / DROP_IN)["LD_PRELOAD"]
    last = max((root / DROP_IN).parent.iterdir())
    assert variables_in(last) == {"LD_PRELOAD": f"a.so:{ours}:libcudart.so.12"}
    succeed(*command("uninstall", root, *OLLAMA))
    assert snapshot(root) == before

    succeed(*command("install", root, *OLLAMA))
    write(own, text.format(f"{ours}:b.so"))
    succeed(*command("install", root))
    assert variables_in(last) == {"LD_PRELOAD": f"b.so:{ours}"}
    write(own, "[Service]\n")
    succeed(*command("install", root))
    assert not last.exists()


def test_a_service_starts_only_with_the_gpu_even_if_an_older_vgpu_installed_it(root, tmp_path):
    succeed(*command("install", root, *OLLAMA))
    mark = (root / DROP_IN).read_text().splitlines(keepends=True)[0]
    write(root / DROP_IN, f"{mark}[Service]\n")
    succeed(*command("install", root))
    text = (root / DROP_IN).read_text()
    retry = re.search(r"(?m)^OnFailure=(.*@)%n(.*)", text)
    assert (root / "etc/systemd/system" / (retry[1] + retry[2])).is_file()
    check = [*shlex.split(re.search(r"(?m)^ExecStartPre=(.*)", text)[1]), "--timeout", "1"]
    with vgpu.daemon("null", tmp_path / "vgpud.log") as server:
        variables = variables_in(root / DROP_IN) | {"VGPU_SERVER": server.address}
        succeed(*check, env=variables)
        replaced = run(*check, env=variables | {"LD_PRELOAD": "libm.so.6"})
    assert replaced.returncode == 78 and "has replaced vgpu's" in replaced.stderr
    assert run(*check, env=variables).returncode == 1


@pytest.mark.parametrize("call", ["fsync", "renameat"])
@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_it_survives_being_killed_at_every_step(root, verb, call, tmp_path):
    before = snapshot(root)
    install = command("install", root, *OLLAMA, "--service", "other")
    succeed(*install)
    installed = snapshot(root)
    for step in itertools.count(1):
        succeed(*(command("uninstall", root) if verb == "install" else install))
        killer = ["strace", "-o", tmp_path / "log", f"--inject={call}:signal=KILL:when={step}"]
        victim = install if verb == "install" else command("uninstall", root, *OLLAMA)
        if verb == "uninstall" and call == "fsync":
            victim = command("uninstall", root)
        if run(*killer, f"--trace={call}", *victim).returncode == 0:
            break
        if step % 2:
            succeed(*install)
            assert snapshot(root).keys() >= installed.keys()
        succeed(*command("uninstall", root))
        assert snapshot(root) == before, f"after a kill at step {step}"
    assert step > 1


@pytest.mark.parametrize("folder", ['it\'s "50%n" \\ é', "50%n\"'"])
def test_a_kernel_runs_in_the_drop_ins_environment_whatever_the_folder(root, folder, tmp_path):
    succeed(*command("install", root, *OLLAMA, program=copy_of_build(tmp_path / folder)))
    with vgpu.daemon("software", tmp_path / "vgpud.log") as server:
        variables = variables_in(root / DROP_IN) | {"VGPU_SERVER": server.address}
        result = succeed(SQUARES, env=variables)
    assert (result.stdout, result.stderr) == (SUM_OF_SQUARES, "")


def test_installing_from_a_moved_tree_updates_everything(tmp_path):
    root = with_ollama(tmp_path / "root")
    before = snapshot(root)
    succeed(*command("install", root, *OLLAMA, program=copy_of_build(root / "old")))
    moved = (root / "old").rename(root / "new")
    succeed(*command("install", root, program=moved / "bin/vgpu"))
    assert os.readlink(root / LIBRARIES / "libcuda.so.1") == "/new/lib/vgpu/guest/libcuda.so.1"
    assert variables_in(root / DROP_IN)["LD_PRELOAD"].startswith("/new/lib/vgpu/guest/")
    shutil.rmtree(moved)
    succeed(*command("uninstall", root))
    assert snapshot(root) == before
