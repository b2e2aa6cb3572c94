"""The gpu-check folder is whole, and on the software device each check passes, and can fail.

vgpu's guest libraries stand in for NVIDIA's on the native side."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.tools.bare_host import bare_host
from tools import catalogue, vgpu
from tools.gpu_check import folder as packing
from tools.gpu_check import ggml, libraries
from tools.llamacpp import install
from tools.project import HarnessError, build_dir

DRIVER = ("libcuda.so.1", "libnvidia-ml.so.1", "libcudart.so.13")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("gpu-check") / "packed"
    packing.pack(build_dir(), path)
    return path


@pytest.fixture(scope="module")
def ggml_archive(from_conda, tmp_path_factory):
    path = tmp_path_factory.mktemp("ggml")
    small = replace(ggml.LIKE_LLAMA_1B, layers=1, width=256, feed_forward=256, vocabulary=512)
    prefix = from_conda(install.NAME, install.PACKAGES, install.ALONE)
    ggml.pack(prefix, path, machine_code=False, large=replace(small, heads=4, kv_heads=2))
    return path / "ggml.tar.gz"


class Host:
    """A copy of the folder, with two of its API tests. Its vgpud's "nvidia" is another backend."""

    def __init__(self, packed, home, script):
        self.home, self.folder, self.script = home, home / "moved", script
        shutil.copytree(packed, self.folder, symlinks=True)
        for test in self.folder.glob("tests/*"):
            if test.name not in ("api_launch", "api_blas"):
                test.unlink()

    def rewrite_arguments(self, name, changes):
        program = self.folder / "bin" / name
        program.rename(program.with_suffix(".real"))
        cases = "".join(f"{old}) word={new};; " for old, new in changes.items())
        self.script(
            program,
            f'for word; do shift; case $word in {cases}esac; set -- "$@" "$word"; done\n'
            'exec "$0.real" "$@"',
        )
        self.script(self.home / "path/ldd", "")

    def run(self, *options, native="software", remote="software", cublas=("libcublas.so.13",)):
        """Returns the exit status, and the subjects of each kind of verdict."""
        self.rewrite_arguments("vgpud", {"nvidia": remote})
        (self.home / "native").mkdir()
        for name in (*DRIVER, *cublas):
            (self.home / "native" / name).symlink_to(self.folder / "lib/vgpu/guest" / name)
        # Otherwise only root could read what the software device's NVML goes by.
        usual = ["--logs", self.home / "logs", "--bench-seconds", "0", "--sandbox-without", "dumps"]
        with vgpu.daemon(native, self.home / "native.log") as daemon:
            result = subprocess.run(
                [*bare_host(self.home / "local"), self.folder / "run", *usual, *options],
                env={
                    "PATH": f"{self.home}/path:{os.defpath}",
                    "VGPU_SERVER": daemon.address,
                    "LD_LIBRARY_PATH": self.home / "native",
                },
                cwd=self.home,
                capture_output=True,
                text=True,
                timeout=600,
            )
        self.output = result.stdout + result.stderr
        print(self.output)
        rows = re.findall(r"^([A-Z ]{8}) (.*)", result.stdout.partition("\n\n")[2], re.MULTILINE)
        return result.returncode, {word.strip(): subjects for word, subjects in rows}


@pytest.fixture
def host(packed, tmp_path, script):
    return Host(packed, tmp_path, script)


def test_only_glibc_and_nvidias_libraries_come_from_the_host(host, ggml_archive):
    subprocess.run(["tar", "-xf", ggml_archive, "-C", host.folder], check=True)
    needed = set().union(*map(libraries.needed, libraries.binaries_in(host.folder)))
    packed = {path.name for path in host.folder.glob("lib/**/renamed-*")}
    packed |= set(os.listdir(host.folder / "lib"))
    outside = {name.split(".")[0] for name in needed - packed}
    assert {name for name in outside if not name.startswith("ld-linux")} <= {
        *("libc", "libm", "libdl", "librt", "libpthread"),
        *("libcuda", "libnvidia-ml", *catalogue.stems()),
    }


def test_a_folder_over_the_limit_is_refused(host):
    with pytest.raises(HarnessError, match="must stay under 1 MiB"):
        packing.require_size(host.folder, limit=packing.MIB)
    assert not host.folder.exists()


def test_every_check_passes(host, ggml_archive):
    shutil.copy(ggml_archive, host.folder)
    shutil.copy(build_dir() / "tests/gpu_check/cubins_as_ptx", host.folder / "programs/cubins")
    assert host.run() == (
        0,
        {
            "PASS": "cubins ggml-numbers ggml-speed quotas weights pci watchdog audit api_blas "
            "api_launch bench_calls bench_copies bench_growth bench_start",
            "SKIPPED": "pytorch",
        },
    )
    assert len(re.findall(r"[\d.]+ tokens a second natively, [\d.]+ through", host.output)) == 2
    assert re.search(r" launch +\S+ us \(\S+\) +\S+ us \(\S+\)$", host.output, re.MULTILINE)


def test_limits_that_do_not_hold_and_cubins_that_do_not_load_fail(host):
    host.rewrite_arguments("vgpu", {"256M": "512M", "3": "1", "500ms": "none"})
    # The account stays true, so the audit ends nobody.
    host.script(host.folder / "programs/forget_memory", "")
    checks = "cubins quotas weights watchdog audit"
    assert host.run("--timeout", "10", *checks.split()) == (1, {"FAILS": checks})
    for cause in ("got cudaSuccess of 512 MiB", "not about 75%", "5 s gave cudaSuccess", "not end"):
        assert cause in host.output


@pytest.mark.parametrize(
    ("native", "verdicts"),
    [
        ("software", {"DIFFERS": "ggml-numbers", "FAILS": "pci"}),
        ("null", {"FAILS": "ggml-numbers pci"}),
    ],
)
def test_a_device_that_computes_nothing_fails(host, ggml_archive, native, verdicts):
    shutil.copy(ggml_archive, host.folder)
    assert host.run("ggml", "pci", native=native, remote="null") == (1, verdicts)


def test_the_software_backend_is_not_given_cubins(host):
    assert host.run("--backend", "software", "cubins") == (0, {"SKIPPED": "cubins"})


def test_cublas_12_will_do(host):
    assert host.run("api", cublas=["libcublas.so.12"]) == (0, {"PASS": "api_blas api_launch"})


def test_without_cublas_the_rest_is_run(host, ggml_archive):
    shutil.copy(ggml_archive, host.folder)
    result = host.run("ggml", "api", cublas=[])
    assert result == (2, {"PASS": "api_launch", "LEFT OUT": "ggml api_blas"})
