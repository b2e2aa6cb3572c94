"""The folder that "make gpu-check" packs, run on NVIDIA's driver as on a GPU host."""

import os
import re
import shutil

import pytest

from tests.tools.bare_host import bare_host
from tools import rehearsal
from tools.gpu_check import folder as packing
from tools.gpu_check import ggml
from tools.llamacpp import install
from tools.project import build_dir, cache_dir

# These go by the driver's accounts alone. All the others need a kernel's work.
NEED_NO_KERNEL = ["quotas", "audit"]


@pytest.fixture(scope="module")
def folder(from_conda, tmp_path_factory):
    path = tmp_path_factory.mktemp("gpu-check") / "packed"
    packing.pack(build_dir(), path)
    ggml.pack(from_conda(install.NAME, install.PACKAGES, install.ALONE), path)
    packing.require_size(path)
    return path


def check(launcher, folder, logs, *checks):
    """Returns the output, and the subjects of each kind of verdict."""
    command = [*launcher, folder / "run", "--logs", logs, "--bench-seconds", "0", *checks]
    run = rehearsal.run(command, native=True, seconds=600)
    print(run.stdout, run.stderr)
    assert run.status == 2 and "nothing failed" in run.stderr
    rows = re.findall(r"^([A-Z ]{8}) (.*)", run.stdout.partition("\n\n")[2], re.MULTILINE)
    return run.stdout, {word.strip(): subjects.split() for word, subjects in rows}


def test_every_check_runs_and_none_that_needs_a_kernel_passes(folder, tmp_path):
    output, verdicts = check([], folder, tmp_path)
    # Whether this machine has a PyTorch is its own affair. tests/torch checks that part.
    if verdicts.pop("SKIPPED", None) != ["pytorch"]:
        verdicts["UNJUDGED"].remove("pytorch")
    programs = [path.name for path in (*folder.glob("tests/*"), *folder.glob("bench/bench_*"))]
    assert verdicts.keys() == {"PASS", "UNJUDGED"}
    assert verdicts["PASS"] == NEED_NO_KERNEL
    assert sorted(verdicts["UNJUDGED"]) == sorted(
        ["cubins", "ggml-numbers", "ggml-speed", "weights", "pci", "watchdog", *programs]
    )
    assert re.search(r"^sandbox: on: \S*seccomp\S*; off: (none|uid)$", output, re.MULTILINE)
    # A remote runner may keep no more than this.
    assert len(output) < 12000


def test_in_a_container_it_finds_nvidias_libraries_and_ggml_compiles_nothing(
    folder, driver, tmp_path
):
    local, venv, cache = tmp_path / "local", tmp_path / "venv", tmp_path / "compute-cache"
    cublas = venv / "lib/python3.12/site-packages/nvidia/cu13/lib"
    for target, libraries in (
        (local / "nvidia/lib64", driver.iterdir()),
        (local / "nvidia/lib64", [build_dir() / "tests/rehearsal/lib/libnvidia-ml.so.1"]),
        (cublas, (cache_dir() / "cuda13/nvidia/cu13/lib").glob("libcublas*")),
    ):
        target.mkdir(parents=True, exist_ok=True)
        for library in libraries:
            (target / library.name).symlink_to(library)
    copy = shutil.copytree(folder, tmp_path / "moved", symlinks=True)
    for program in set(copy.glob("tests/*")) - {copy / "tests/api_blas"}:
        program.unlink()
    container = [*bare_host(local), "env", "-i", "REHEARSAL=1", f"PATH={venv}/bin:{os.defpath}"]
    container += ["CUDA_MPS_PIPE_DIRECTORY=/dev/no-mps", f"CUDA_CACHE_PATH={cache}"]

    output, verdicts = check(container, copy, tmp_path / "logs", "cubins", "ggml", "api")
    assert verdicts == {"UNJUDGED": ["cubins", "ggml-numbers", "ggml-speed", "api_blas"]}
    assert f"driver:  {(driver / 'libcuda.so.1').resolve()}\n" in output
    assert f"cuBLAS:  {cublas}/libcublas.so.13\n" in output
    # Only ggml's modules are compiled from PTX for sm_80.
    compiled = [path.read_bytes() for path in cache.glob("*/*/*")]
    assert compiled and not any(b".target sm_80" in module for module in compiled)


def test_a_driver_that_keeps_hmm_on_fails_and_the_rest_is_still_checked(folder, tmp_path):
    command = [folder / "run", "--logs", tmp_path, "quotas"]
    run = rehearsal.run(command, "--hmm", "stuck", native=True)
    assert run.status == 1 and "uvm_disable_hmm=1" in run.stdout
    assert re.search(r"off: \S*hmm\nPASS +quotas\nFAILS +sandbox\n$", run.stdout)
