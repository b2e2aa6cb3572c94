"""An operator's life with the packages, in a guest that runs Debian with systemd.

The tests are steps, in order, on one guest. Every command here runs in that guest.
"""

import contextlib
import shlex
import shutil

import pytest

from tests.install.support import SQUARES, SUM_OF_SQUARES
from tools.ollama import seeded
from tools.ollama.client import Client
from tools.ollama.compare import compare, require_offload
from tools.ollama.server import ENGINES, Server, settings, wait_until_serving
from tools.vm.debian import FILES, debian_images, fetch_dependencies
from tools.vm.kernel import stock_kernel
from tools.vm.link import prepare_host
from tools.vm.machine import ROOT_USER, boot

TOKENS = 12
# vgpu needs nothing of udev, whose work takes most of an emulated boot.
NO_UDEV = "systemd.mask=systemd-udev-trigger.service systemd.getty_auto=no"
# As its installer writes it.
OLLAMA_UNIT = """[Unit]
After=network-online.target
[Service]
ExecStart=/opt/ollama/bin/ollama serve
User=ollama
Group=ollama
Restart=always
Environment={variables}
[Install]
WantedBy=multi-user.target
"""
SYSTEM = "find /etc /usr/lib /usr/local -printf '%p %y %m %l\\n' | sort | md5sum"


class Operator:
    def __init__(self, host, guest):
        self.host, self.guest = host, guest

    def run(self, script):
        output = self.guest.run(f"set -e; exec 2>&1; {script}", ROOT_USER)
        print(f"# {script}\n{output}")
        return output

    def squares(self, launcher=""):
        """As an ordinary user."""
        return self.guest.run(f"{launcher} {FILES}/{SQUARES.name}")

    def journal(self, unit):
        return self.run(f"journalctl --sync; journalctl --boot --unit {unit} --output cat")

    @contextlib.contextmanager
    def ollama(self):
        """The service's run since the last boot."""
        follow = "exec journalctl --boot --unit ollama --follow --lines all --output cat"
        with self.guest.start(follow, ROOT_USER) as journal:
            journal.wait_for("Listening on", seconds=300)
            with self.guest.forward(wait_until_serving(journal)) as port:
                yield Server(Client("127.0.0.1", port), journal)


@pytest.fixture(scope="module")
def operator(packages, ollama, store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    files = {"models": store, SQUARES.name: SQUARES, "ollama.service": folder / "ollama.service"}
    variables = settings("/var/lib/ollama", f"{FILES}/models", ENGINES[0])
    words = " ".join(f"{name}={value}" for name, value in variables.items())
    files["ollama.service"].write_text(OLLAMA_UNIT.format(variables=words))
    files["guest.tar.gz"] = packages["tarball"]
    files["vgpu_guest.ko"] = stock_kernel().build_module(folder / "module")
    for side in ("guest", "host"):
        fetch_dependencies([packages[side]], files.setdefault(side, folder / side))
        shutil.copy(packages[side], folder / side)
    fetch_dependencies(["kmod", "libstdc++6"], files.setdefault("for-tests", folder / "for-tests"))
    images = debian_images(folder, files, ollama)
    # On a busy host, emulated processors spend their time waiting for each other.
    with (
        prepare_host() as host,
        boot(images, folder, host.qemu_arguments(), NO_UDEV, processors=1) as guest,
    ):
        operator = Operator(host, guest)
        with host.daemon(folder / "vgpud.log"):
            operator.run(f"dpkg --install {FILES}/for-tests/*.deb {FILES}/guest/*.deb")
        operator.run("useradd --system --create-home --home-dir /var/lib/ollama ollama")
        operator.run(f"cp {FILES}/ollama.service /etc/systemd/system; systemctl enable ollama")
        yield operator


def test_uninstall_leaves_the_running_system_as_it_was(operator):
    before = operator.run(SYSTEM)
    assert operator.run(f"vgpu install --service ollama >/dev/null; ldconfig; {SYSTEM}") != before
    assert operator.run(f"vgpu uninstall >/dev/null; {SYSTEM}") == before


def test_ollama_has_the_gpu_after_a_reboot(operator, cpu, tmp_path):
    with operator.host.daemon(tmp_path / "vgpud.log") as daemon:
        operator.run("vgpu install --service ollama")
        operator.guest.reboot()
        with operator.ollama() as device:
            assert " library=CUDA " in device.log().device_line()
            model = seeded.model_name("Q4_K_M", 64)
            result = compare(device.client, cpu.client, model, seeded.prompt(5), TOKENS)
            print(result)
            assert require_offload(device.log()) == 3
        assert result.agrees, str(result)
        assert len(result.differences) == TOKENS
        assert daemon.children()
        assert operator.squares() == SUM_OF_SQUARES, "by the links alone"


def test_the_agents_unit_lets_it_use_the_module(operator, tmp_path):
    operator.run(f"systemctl stop ollama; insmod {FILES}/vgpu_guest.ko")
    with operator.host.daemon(tmp_path / "vgpud.log"):
        operator.run("systemctl restart vgpu-agent")
        assert operator.squares("vgpu run") == SUM_OF_SQUARES
    assert "by the vgpu_guest module" in operator.journal("vgpu-agent")


def test_services_wait_for_a_late_host_and_then_start_by_themselves(operator, tmp_path):
    job = f"[Service]\\nType=oneshot\\nRemainAfterExit=yes\\nExecStart={FILES}/{SQUARES.name}"
    operator.run(
        f"cd /etc/systemd/system; printf '{job}\\nEnvironment=LD_PRELOAD=libm.so.6' >job.service; "
        "cp job.service unwanted.service; "
        "printf '[Service]\\nType=oneshot\\nExecStart=/bin/false' >broken.service; "
        "vgpu install --service job --service unwanted --service broken"
    )
    operator.guest.reboot()
    operator.run("systemctl is-system-running --wait || true")
    operator.run("! systemctl start job unwanted broken; systemctl stop unwanted")
    assert "waiting for the host" in operator.journal("ollama")
    assert "Listening on" not in operator.journal("ollama")
    status, report = operator.guest.attempt("vgpu doctor")
    assert status == 1
    assert "vgpud" in report.partition("no GPU from")[2]
    with operator.host.daemon(tmp_path / "vgpud.log"):
        with operator.ollama() as service:
            assert service.log().library() == "CUDA"
        operator.run("for i in $(seq 100); do systemctl -q is-active job && break; sleep 1; done")
        assert "has found a GPU" in operator.run("vgpu doctor --timeout 200")
    assert SUM_OF_SQUARES in operator.journal("job")
    assert "libm.so.6:" in operator.run("systemctl show --property Environment job")
    assert SUM_OF_SQUARES not in operator.journal("unwanted")
    assert operator.journal("broken").count("Main process exited") == 1
    operator.run("vgpu uninstall --service job --service unwanted --service broken")


def test_the_hosts_unit_runs_a_kernel_in_a_sandbox(operator):
    operator.run("systemctl stop ollama vgpu-agent")
    said = operator.run(f"dpkg --install --skip-same-version {FILES}/host/*.deb")
    assert "will keep trying" in said and "no NVIDIA GPU is usable" in said
    operator.run(
        "mkdir /etc/vgpu; echo 'export VGPUD_OPTIONS=\"--backend software\" # no GPU' "
        ">/etc/vgpu/vgpud.conf; "
        "for i in $(seq 100); do systemctl -q is-active vgpud && break; sleep 1; done"
    )
    socket = "unix:/run/vgpu/containers/web/vgpu.sock"
    operator.run(f"vgpu tenant add web --listen {socket}; vgpu config cdi web")
    assert operator.run(f"vgpu run --server {socket} {FILES}/{SQUARES.name}") == SUM_OF_SQUARES
    operator.run("vgpu doctor --timeout 200")
    log = operator.journal("vgpud")
    assert "the sandbox has the layers" in log
    assert "lacks its layer" not in log
    devices = operator.run(
        "systemctl show --property DevicePolicy,DeviceAllow,PrivateDevices vgpud"
    )
    assert sorted(devices.split()) == ["DevicePolicy=auto", "PrivateDevices=no"]


def test_both_units_take_their_options_and_meet_over_tls(operator):
    address = "tls://127.0.0.1:7443"
    operator.run(
        f"vgpu tenant add vm --listen {address}; cd /etc/vgpu; "
        "(umask 077; vgpu tenant key vm >key); "
        "echo VGPUD_OPTIONS=--backend software --listen unix:/run/vgpu/host.sock >vgpud.conf; "
        f"echo VGPU_AGENT_OPTIONS=--server {address} --key /etc/vgpu/key >agent.conf"
    )
    try:
        operator.run("systemctl restart vgpud; systemctl restart vgpu-agent")
        assert address in operator.journal("vgpu-agent")
        assert operator.squares("vgpu run") == SUM_OF_SQUARES
    finally:
        operator.journal("vgpud")
        operator.run("systemctl stop vgpu-agent; rm -r /etc/vgpu")


def test_each_package_outlives_the_other_and_ollama_outlives_both(operator):
    operator.run("vgpu-guest install --service ollama")
    operator.run("dpkg --purge vgpu-host; test ! -L /usr/bin/vgpu; vgpu --version")
    operator.run("test -e /etc/systemd/system/ollama.service.d/50-vgpu.conf")
    operator.run(f"dpkg --install {FILES}/host/vgpu-host*.deb; systemctl stop vgpud")
    operator.run(f"dpkg --install {FILES}/guest/vgpu-guest*.deb; vgpu-guest --version")
    operator.run("dpkg --purge vgpu-guest; vgpu --version; dpkg --purge vgpu-host")
    assert operator.run("find /etc /usr -name '*vgpu*' -o -lname '*vgpu*'") == ""
    operator.run("systemctl restart ollama")
    assert "LD_PRELOAD" not in operator.run("systemctl show --property Environment ollama")
    operator.run("systemctl is-active ollama")


def test_the_tarball_serves_a_service_from_a_folder_with_an_odd_name(operator, tmp_path):
    folder = shlex.quote("""/opt/it's "50%n" \\ x""")
    unit = f"[Service]\nType=oneshot\nDynamicUser=yes\nExecStart={FILES}/{SQUARES.name}"
    operator.run(f"systemctl stop ollama; echo '{unit}' >/etc/systemd/system/squares.service")
    operator.run(f"mkdir {folder}; tar -xf {FILES}/guest.tar.gz --strip-components 1 -C {folder}")
    before = operator.run(SYSTEM)
    operator.run(f"{folder}/bin/vgpu install --service squares")
    with operator.host.daemon(tmp_path / "vgpud.log"):
        operator.run("systemctl start squares")
    lines = operator.journal("squares").splitlines(keepends=True)
    said = [line for line in lines if "squares.service" not in line]
    assert [line for line in said if "waiting for the host" not in line] == [SUM_OF_SQUARES]
    assert operator.run(f"vgpu uninstall >/dev/null; {SYSTEM}") == before
