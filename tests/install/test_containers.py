"""A CDI spec gives a container one tenant's socket, and Podman and crun run a kernel with it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.install.support import SQUARES, SUM_OF_SQUARES, run, succeed
from tests.links.rig import wait_until
from tools import vgpu
from tools.process import background
from tools.project import build_dir
from tools.unpacked import unpacked
from tools.vm.images import LOADER, libraries_of, place

# Podman gets its own /run, /var/lib and /dev/shm, and cannot see this machine's cgroups.
IN_PRIVATE = """set -e
for folder in /run /var/lib /dev/shm /sys/fs/cgroup; do mount -t tmpfs tmpfs $folder; done
mkdir /run/cdi
cp "$0" /run/cdi
exec "$@"
"""


@pytest.fixture
def folder():
    """Short enough for a socket's path."""
    with tempfile.TemporaryDirectory(prefix="vgpu-") as name:
        yield Path(name)


def manage(folder, *words):
    return run(vgpu.program("vgpu"), *words, "--state", folder / "state")


def add_tenant(folder, name, path):
    assert manage(folder, "tenant", "add", name, "--listen", f"unix:{path}").returncode == 0


@contextlib.contextmanager
def daemon(folder):
    options = ["--state", folder / "state", "--listen", f"unix:{folder}/default.sock"]
    command = [vgpu.program("vgpud"), *options, "--backend", "software"]
    with background(command, folder / "vgpud.log") as process:
        succeed(vgpu.program("vgpu"), "wait", "--server", f"unix:{folder}/default.sock")
        yield process


def container_root(root):
    programs = [SQUARES, *(Path(shutil.which(name)) for name in ("sh", "ls"))]
    for program in programs:
        place(program, root / "bin" / program.name)
    guest = build_dir() / "lib/vgpu/guest/libvgpu-cuda.so"
    for name, path in libraries_of([*programs, guest]).items():
        place(path, root / "lib/x86_64-linux-gnu" / name)
    place(LOADER, root / LOADER.relative_to("/"))
    for entry in [root, *root.rglob("*/")]:
        entry.chmod(0o755)
    return root


def podman_run(folder, spec):
    if os.getuid() != 0 or run("unshare", "--mount", "--net", "true").returncode:
        pytest.skip("it needs root, and namespaces")
    # Podman 5 looks for netavark even with no network.
    tree = unpacked("podman", "netavark")
    podman = ["env", f"CONTAINERS_HELPER_BINARY_DIR={tree}/usr/lib/podman"]
    podman += [tree / "usr/bin/podman", "--runtime=crun", "--storage-driver=vfs"]
    podman += ["--cgroup-manager=cgroupfs", "--events-backend=none"]
    options = ["--cgroups=disabled", "--network=none", "--log-driver=none"]
    # Its defaults may be over this process's hard limits.
    options += ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
    options += ["--rm", "--interactive", "--user=1234"]
    private = ["unshare", "--mount", "--net", "sh", "-c", IN_PRIVATE, spec]
    return [*private, *podman, "run", *options]


def is_awaited(socket):
    waiting = f"vgpu\0wait\0--server\0unix:{socket}\0".encode()
    for command in Path("/proc").glob("*/cmdline"):
        with contextlib.suppress(OSError):
            if command.read_bytes() == waiting:
                return True
    return False


def test_a_container_runs_a_kernel_before_and_after_vgpud_restarts(on_debian, folder):
    for name in ("1st", "other"):
        add_tenant(folder, name, folder / f"containers/{name}/{name}.sock")
    spec = folder / "vgpu.json"
    spec.write_text(manage(folder, "config", "cdi", "1st").stdout)
    script = f"{SQUARES.name}; read line; {SQUARES.name}; ls /run/vgpu /run/vgpu/.."
    command = [*podman_run(folder, spec), "--device=vgpu.local/tenant=1st"]
    command += ["--rootfs", container_root(folder / "root"), "/bin/sh", "-c", script]
    with contextlib.ExitStack() as stack:
        with daemon(folder):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            container = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            assert container.stdout.readline() == SUM_OF_SQUARES
        with daemon(folder):
            output = container.communicate("\n", timeout=120)[0]
    assert output.startswith(f"{SUM_OF_SQUARES}/run/vgpu:\n1st.sock\n\n")
    assert "other" not in output
    assert (folder / "containers").stat().st_mode & 0o777 == 0o700


def test_a_container_that_starts_before_vgpud_waits_for_it(on_debian, folder):
    socket = folder / "containers/web/vgpu.sock"
    add_tenant(folder, "web", socket)
    (folder / "containers").mkdir(0o700)
    socket.parent.mkdir()
    spec = folder / "vgpu.json"
    spec.write_text(manage(folder, "config", "cdi", "web").stdout)
    command = [*podman_run(folder, spec), "--device=vgpu.local/tenant=web"]
    command += ["--rootfs", container_root(folder / "root"), f"/bin/{SQUARES.name}"]
    with background(command, folder / "container.log") as container:
        wait_until(lambda: container.status() is not None or is_awaited(socket))
        with daemon(folder):
            container.wait_for(re.escape(SUM_OF_SQUARES))


def test_a_socket_in_a_folder_that_others_can_enter_is_not_opened_up(folder):
    (folder / "containers").mkdir()
    (folder / "containers").chmod(0o755)
    add_tenant(folder, "web", folder / "containers/web/vgpu.sock")
    with daemon(folder):
        assert not (folder / "containers/web/vgpu.sock").stat().st_mode & 0o002


def test_vgpud_keeps_a_tenant_out_of_another_containers_folder(folder):
    add_tenant(folder, "stray", folder / "containers/web/stray.sock")
    with daemon(folder) as process:
        process.wait_for('lies in the folder of the tenant "web"')
    assert not (folder / "containers/web").exists()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("shared/web.sock", 'the tenant "other"'),
        ("web.sock", "vgpud's own files"),
        ("used/web.sock", "would show notes.txt"),
    ],
)
def test_a_socket_that_is_not_alone_in_its_folder_is_refused(folder, path, cause):
    (folder / "used").mkdir()
    (folder / "used/notes.txt").touch()
    add_tenant(folder, "other", folder / "shared/below/other.sock")
    add_tenant(folder, "web", folder / path)
    result = manage(folder, "config", "cdi", "web")
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "vgpu tenant set web --listen unix:/run/vgpu/containers/web/vgpu.sock" in result.stderr


def test_an_odd_path_stays_text(folder):
    odd = folder / 'a "b" \\ é'
    add_tenant(folder, "web", odd / "vgpu.sock")
    spec = json.loads(manage(folder, "config", "cdi", "web").stdout)
    assert spec["devices"][0]["containerEdits"]["mounts"][0]["hostPath"] == str(odd)
