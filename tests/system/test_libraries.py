"""The guest libraries are what programs expect to find, and bring nothing else along."""

import ctypes
import re
import subprocess
import sys

import pytest

from tests.discovery.support import library
from tools import catalogue, vgpu
from tools.project import ROOT, build_dir, cache_dir

GUEST = build_dir() / "lib/vgpu/guest"
DESCRIBED = catalogue.described()
# NVIDIA's cuSOLVER lets out some internals, which no header declares.
STRAYS = r"(cublas|pegasus)\w+@@libcusolver\."


def versioned(prefix, soname):
    return rf"{prefix}\w+@@{re.escape(soname)}|{re.escape(soname)}"


LIBRARIES = {
    "libcuda.so.1": r"cu[A-Z]\w+",
    "libnvidia-ml.so.1": r"nvml\w+",
    **{name: versioned("(__)?cuda", name) for name in ("libcudart.so.13", "libcudart.so.12")},
    **{name: versioned(f"(__)?{each.prefix}", name) for each in DESCRIBED for name in each.sonames},
}


def output(*command):
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize("soname", LIBRARIES)
def test_it_needs_only_glibc_and_our_driver(soname):
    dynamic = output("readelf", "-d", GUEST / soname)
    assert f"soname: [{soname}]" in dynamic
    for needed in re.findall(r"Shared library: \[(.*)\]", dynamic):
        assert re.fullmatch(r"lib(c|dl|pthread)\.so\.\d|ld-linux.*|libcuda\.so\.1", needed)


@pytest.mark.parametrize(("soname", "pattern"), LIBRARIES.items())
def test_it_exports_only_its_api_with_nvidias_versions(soname, pattern):
    symbols = output("nm", "-D", "--defined-only", "--just-symbols", GUEST / soname).split()
    assert len(symbols) > 20
    others = [symbol for symbol in symbols if not re.fullmatch(pattern, symbol)]
    assert [symbol for symbol in others if not re.match(STRAYS, symbol)] == []


@pytest.mark.parametrize("soname", LIBRARIES)
def test_it_assumes_no_avx(soname):
    code = output("objdump", "-d", "--no-show-raw-insn", GUEST / soname)
    assert "\tmov" in code
    assert not re.search(r"\tv[a-z]+\s.*%[xyz]mm", code)


@pytest.mark.parametrize(
    "nvidias",
    [
        "cuda13/nvidia/cu13/lib/libcudart.so.13",
        "cuda12/nvidia/cuda_runtime/lib/libcudart.so.12",
        *(f"cuda13/nvidia/cu13/lib/{each.sonames[0]}" for each in DESCRIBED),
    ],
)
def test_it_exports_every_function_of_nvidias(nvidias):
    def functions(library):
        return set(re.findall(r" T (\S+)", output("nm", "-D", "--defined-only", library)))

    theirs = functions(cache_dir() / nvidias)
    assert len(theirs) > 20
    lacking = theirs - functions(GUEST / nvidias.rpartition("/")[2])
    assert [name for name in lacking if not re.match(STRAYS, name)] == []


def test_every_driver_function_in_the_headers_can_be_looked_up():
    driver = ctypes.CDLL(GUEST / "libcuda.so.1")
    headers = (cache_dir() / "cuda13/nvidia/cu13/include").glob("cuda*Typedefs.h")
    text = "".join(header.read_text() for header in headers)
    wanted = re.findall(r"\*\s*PFN_(cu\w+?)_v(\d{4,})(_pt\w\w)?\)", text)
    assert len(wanted) > 600
    missing = []
    for name, version, per_thread in wanted:
        function, flags = ctypes.c_void_p(), ctypes.c_uint64(2 if per_thread else 1)
        driver.cuGetProcAddress_v2(name.encode(), ctypes.byref(function), int(version), flags, None)
        missing += [] if function else [f"{name} {version}"]
    assert missing == []


def test_both_runtimes_bind_at_load_and_share_a_device_in_one_process():
    programs = build_dir() / "tests"
    command = [*vgpu.run_with(backend="software"), programs / "on_cuda12"]
    result = subprocess.run(
        [*command, programs / "libon_cuda13.so"], capture_output=True, text=True
    )
    assert result.stderr == "vgpu: using vgpu software device\n"
    assert result.stdout.splitlines() == [
        "runtime 12, cuBLAS 12, capability 9.0, 232448 shared",
        "runtime 13, cuBLAS 13, capability 9.0, 232448 shared",
        "xxx",
    ]


def test_the_page_of_supported_functions_is_true():
    generated = (build_dir() / "generated/functions.md").read_text()
    assert (ROOT / "docs/functions.md").read_text() == generated, 'run "make docs"'


# An empty driver keeps NVIDIA's libraries from starting a real one.
PRINT_TEXTS = """
import ctypes, sys
driver, library, stem = sys.argv[1:]
ctypes.CDLL(driver)
for function in (ctypes.CDLL(library)[stem + what] for what in ("Name", "String")):
    function.restype = ctypes.c_char_p
    print(*(f"{code} {function(code)}" for code in range(-1, 10001)), sep="\\n")
"""


@pytest.mark.parametrize(
    ("nvidias", "stem"),
    [
        ("cuda13/nvidia/cu13/lib/libcudart.so.13", "cudaGetError"),
        ("cuda13/nvidia/cu13/lib/libcublas.so.13", "cublasGetStatus"),
        ("cuda12/nvidia/cuda_runtime/lib/libcudart.so.12", "cudaGetError"),
    ],
)
def test_it_names_and_describes_errors_as_nvidias_does(nvidias, stem, tmp_path):
    def texts(driver, path):
        return set(output(sys.executable, "-c", PRINT_TEXTS, driver, path, stem).splitlines())

    theirs = cache_dir() / nvidias
    ours = texts(GUEST / "libcuda.so.1", GUEST / theirs.name)
    assert ours == texts(library(tmp_path / "libcuda.so.1"), theirs)


def with_nvml(code):
    opening = "from ctypes import *\nnvml = CDLL('libnvidia-ml.so.1')\n"
    return output(*vgpu.run_with(backend="software"), sys.executable, "-c", opening + code)


def test_nvml_describes_errors_as_its_bindings_expect():
    code = """
nvml.nvmlErrorString.restype = c_char_p
print(*(nvml.nvmlErrorString(code).decode() for code in (0, 3, 9, 15, 999, 500)), sep=",")
"""
    texts = "Success,Not Supported,Driver Not Loaded,GPU is lost,Unknown Error,Unknown Error\n"
    assert with_nvml(code) == texts


def test_nvml_finds_a_device_by_each_form_of_its_bus_id():
    code = """
first, found, info = c_void_p(), c_void_p(), (c_uint * 32)()
assert not nvml.nvmlInit_v2() and not nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(first))
assert not nvml.nvmlDeviceGetPciInfo_v3(first, info)
domain, bus, slot = info[4:7]
short = f"{bus:x}:{slot:x}"
for form in (f"{domain:x}:{short}.0", f"{domain:x}:{short}", f"{short}.0", "ff:fe:1d.0", "junk"):
    found.value = 0
    status = nvml.nvmlDeviceGetHandleByPciBusId_v2(form.encode(), byref(found))
    print(status, found.value == first.value)
"""
    assert with_nvml(code).splitlines() == ["0 True"] * 3 + ["6 False", "2 False"]


def test_the_drivers_log_is_declined_without_a_message(capfd):
    """PyTorch asks for it as it starts."""
    driver = ctypes.CDLL(GUEST / "libcuda.so.1")
    assert driver.cuLogsRegisterCallback(driver.cuInit, None, None) == 801
    assert capfd.readouterr().err == ""
