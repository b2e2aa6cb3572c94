"""What the tests of discovery share: where things are, and how to run them."""

import contextlib
import json
import os
import subprocess
import tempfile

from tools import vgpu
from tools.process import background
from tools.project import build_dir, cache_dir

GUEST = build_dir() / "lib/vgpu/guest"
PROGRAMS = build_dir() / "tests/discovery"
NVIDIA = cache_dir() / "cuda13/nvidia/cu13/lib"
SOFTWARE = build_dir() / "lib/vgpu/host/libvgpu-software.so"
ON_SOFTWARE = [SOFTWARE, f"-Wl,-rpath,{SOFTWARE.parent}"]
USES_CUDA = "int cuInit(); int use() { return cuInit(0); }"
SUM = f"{sum(i * i + 1 for i in range(32))}\n"  # what the squares programs print


def run(*command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace", timeout=60
    )


def compile_c(output, source, *options):
    output.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-w", "-o", output, "-x", "c", "-", "-x", "none", "-Wl,--no-as-needed"]
    subprocess.run([*command, *options], input=source, text=True, check=True)
    return output


def library(path, source="", *options):
    """Builds a library whose SONAME is its file's name."""
    return compile_c(path, source, "-shared", "-fPIC", f"-Wl,-soname,{path.name}", *options)


def stub_driver(folder):
    """Like the toolkit's stub, it answers CUDA_ERROR_STUB_LIBRARY."""
    stub = library(folder / "libcuda.so.1", "int cuInit() { return 34; }")
    (folder / "libcuda.so").symlink_to(stub.name)
    return stub


def play_nvidias(folder, driver="", blas=True):
    """Fills a folder with NVIDIA's libraries, played by the software device with some changes."""
    folder.chmod(0o755)  # for the workers' own uid
    library(folder / "libcuda.so.1", driver, *ON_SOFTWARE)
    (folder / "libnvidia-ml.so.1").symlink_to(SOFTWARE)
    library(folder / "libcublas.so.13", "", *(ON_SOFTWARE if blas else []))


@contextlib.contextmanager
def host_with(folder, driver="", blas=True):
    """A vgpud on such libraries."""
    play_nvidias(folder, driver, blas)
    with tempfile.TemporaryDirectory(prefix="vgpud-") as short:
        address = f"unix:{short}/s"
        command = [vgpu.program("vgpud"), "--no-state", "--backend", "nvidia", "--listen", address]
        with background(command, folder / "log", os.environ | {"LD_LIBRARY_PATH": folder}) as host:
            host.wait_for("listening on")
            yield address


class Diagnosis:
    """What "vgpu doctor --json" says."""

    def __init__(self, server, *arguments, command=None, **variables):
        command = command or [vgpu.program("vgpu")]
        result = run(*command, "doctor", "--server", server, "--json", *arguments, **variables)
        report = json.loads(result.stdout)
        self.findings, self.backend = report["findings"], report["backend"]
        assert report["ok"] == (result.returncode == 0) == (not self.said("fault")), result.stdout
        # This machine may have Ollamas that are no part of the test.
        self.findings = [finding for finding in self.findings if finding["check"] != "ollama"]
        self.checks = list(dict.fromkeys(finding["check"] for finding in self.findings))

    def said(self, status):
        return "\n".join(each["message"] for each in self.findings if each["status"] == status)

    def fault_in(self, check):
        """The faults' text, given that the walk has stopped at this check."""
        assert self.checks[-1] == check and self.said("fault"), self.findings
        return self.said("fault")
