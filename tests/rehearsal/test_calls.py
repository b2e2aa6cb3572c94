"""Random calls do the same on NVIDIA's libraries, through vgpu, and on the software device."""

import re

import pytest

from tools import random_calls
from tools.project import ROOT

LIBRARIES = ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcurand.so.10")

# The supported calls that no table has, and why.
NOT_IN_A_TABLE = {
    "__cuda.*": "only nvcc's code calls these, as it does in every program that has a kernel",
    "cu(da)?GetExportTable": "NVIDIA's tables are private",
    "cuCtxCreate": "this first form makes a context for the 32-bit forms of the other calls",
    "cublasGet(CudartVersion|StatusName|StatusString)": "these return no status",
    "cublasXt(Create|Destroy)": "no other call takes their handle",
    "cu(da)?(Graph\\w+)?UserObject.*": "a destructor runs at no set time",
    "cudaDeviceReset": "every sequence ends with it",
    "cuGraphAddDependencies": "it only leaves out the last form's edge data",
}


def supported(library):
    page = (ROOT / "docs" / "functions.md").read_text()
    return re.findall(r"`(\w+)`", page.split(f"\n## {library}\n")[1].split("\n## ")[0])


def test_every_supported_call_is_in_a_table_or_has_a_reason():
    tabled = set(random_calls.on_software_device([random_calls.program(), "--list"]).stdout.split())
    missing = {name for library in LIBRARIES for name in supported(library)} - tabled
    for pattern in NOT_IN_A_TABLE:
        excused = {name for name in missing if re.fullmatch(pattern, name)}
        assert excused, f"{pattern} needs no reason any more"
        missing -= excused
    assert not missing, "add these to the tables in tests/rehearsal/calls/families"


@pytest.mark.parametrize("first", [1, 5])
def test_random_calls_agree(first):
    faults = random_calls.faults(first, first + 3)
    assert not faults, "\n\n".join(faults)


def test_inputs_that_cuda_leaves_undefined_are_refused():
    run = random_calls.on_software_device(random_calls.command(1, 20, "--reckless"))
    assert run.status == 0, run.stdout[-1000:]
    reckless = re.findall(r"^.* #(?:undefined|crash-\w+).*", run.stdout, re.MULTILINE)
    assert reckless
    assert not [line for line in reckless if re.search(r" = 0\b", line)]
