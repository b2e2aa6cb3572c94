"""A library that vgpu does not carry fails with its own status, and gets one line that names it.

NVIDIA's are too large to fetch, so most of these are small ones that do what those were seen to do.
"""

import sys

import pytest

from tests.discovery.support import GUEST, NVIDIA, compile_c, library, run
from tools import vgpu

# Like NCCL, these hold NVIDIA's runtime, which fails as it starts.
WITH_RUNTIME = """
int cudaGetDeviceCount(int *);
int NAME() { int count; return cudaGetDeviceCount(&count) ? 7 : 0; }
"""
RUNTIME = [NVIDIA / "libcudart_static.a", "-Wl,--exclude-libs=ALL", "-ldl", "-lrt", "-pthread"]

# Like CUPTI, these ask the driver for a table of their own, anew at each call.
WITH_TABLE = """
int cuGetExportTable(const void **, const char *);
int NAME() { const void *table; return cuGetExportTable(&table, "sixteen bytes...") ? 7 : 0; }
"""
DRIVER, CUBLAS = GUEST / "libcuda.so.1", GUEST / "libcublas.so.13"


def build(path, source, function="create", *options):
    return library(path, source.replace("NAME", function), *options, "-Wl,-rpath,$ORIGIN")


@pytest.fixture
def lines(under_run, tmp_path):
    """Runs a linked program that calls each function twice, and must get 7 each time."""

    def call(libraries, *functions):
        calls = "".join(f"int {name}(); wrong += {name}() != 7;" for name in functions * 2)
        source = f"int main() {{ int wrong = 0; {calls} return wrong; }}"
        links = [*libraries, f"-Wl,-rpath,{tmp_path}", f"-Wl,-rpath-link,{GUEST}"]
        result = run(*under_run, compile_c(tmp_path / "program", source, *links))
        assert result.returncode == 0, result.stderr
        return [line.removeprefix("vgpu: ") for line in vgpu.messages(result.stderr)]

    return call


@pytest.mark.parametrize(
    ("name", "cause", "remedy"),
    [
        ("libnccl.so.2", "a library that vgpu does not carry", "without the feature"),
        ("libcublas.so.11", "a version that vgpu does not carry", "CUDA 12 or 13"),
        ("libunheard.so.1", "runtime linked statically", "without the feature"),
    ],
)
def test_one_with_nvidias_runtime_inside_is_named_once_it_is_used(
    lines, tmp_path, name, cause, remedy
):
    path = build(tmp_path / name, WITH_RUNTIME, "create", *RUNTIME)
    assert lines([path]) == []
    [line] = lines([path], "create")
    assert line.startswith(f"{path} ") and cause in line and remedy in line


@pytest.mark.parametrize("name", ["libcupti.so.13", "libunheard.so.1"])
def test_one_that_asks_for_another_table_is_named(lines, tmp_path, name):
    path = build(tmp_path / name, WITH_TABLE, "create", DRIVER)
    [line] = lines([path], "create")
    assert line.startswith(f"{path} ") and "private" in line and "without the feature" in line


def test_the_one_that_the_program_called_is_named_and_not_its_parts(lines, tmp_path):
    graph = build(tmp_path / "libcutensor_graph.so.2", WITH_TABLE, "start", DRIVER)
    ops = build(tmp_path / "libcutensor_ops.so.2", WITH_TABLE, "add", DRIVER)
    calls_start = "int start(); int NAME() { return start(); }"
    front = build(tmp_path / "libcutensor.so.2", calls_start, "create", graph)
    through_it = "int create(); int NAME() { return create(); }"
    framework = build(tmp_path / "libframework.so", through_it, "contract", front)
    [line] = lines([framework, ops], "contract", "add")
    assert line.startswith(f"{front} ")


def test_two_libraries_get_a_line_each(lines, tmp_path):
    first = build(tmp_path / "libcutensor.so.2", WITH_TABLE, "first", DRIVER)
    second = build(tmp_path / "libcutensorMg.so.2", WITH_TABLE, "second", DRIVER)
    named = [line.split()[0] for line in lines([first, second], "first", "second")]
    assert named == [str(first), str(second)]


def test_a_compiler_that_goes_on_without_its_table_is_not_spoken_of(lines, tmp_path):
    its_table = r"\xda\x91\x51\xd3\x3a\xe6\xcc\x41\xa5\xc0\x4f\x26\xd5\x33\xe3\x28"
    source = WITH_TABLE.replace("sixteen bytes...", its_table)
    assert lines([build(tmp_path / "libnvrtc.so.13", source, "create", DRIVER)], "create") == []


def test_what_such_a_library_calls_in_ours_adds_no_line(lines, tmp_path):
    source = "int cublasSetEnvironmentMode(); int set() { cublasSetEnvironmentMode(); return 7; }"
    path = build(tmp_path / "libcusolverMg.so.12", source + WITH_TABLE, "create", DRIVER, CUBLAS)
    [line] = lines([path], "set", "create")
    assert line.startswith(f"{path} ")


def test_one_that_nobody_has_listed_is_named_for_all_that_it_tries(lines, tmp_path):
    source = """int cublasSetEnvironmentMode(), cudaGetExportTable();
        int set() { return cublasSetEnvironmentMode() ? 7 : 0; }
        int create() { char id[16] = {1}; void *table; return cudaGetExportTable(&table, id) + 6; }
    """
    path = library(tmp_path / "libunheard.so", source, CUBLAS, GUEST / "libcudart.so.13")
    for functions in (["set"], ["create"], ["set", "create"]):
        [line] = lines([path], *functions)
        assert line.startswith(f"{path} needs ") and "private" in line


def test_one_that_lacks_only_a_public_function_is_named_with_it(lines, tmp_path):
    source = "int cuStreamWaitValue32_v2(); int NAME() { return cuStreamWaitValue32_v2() ? 7 : 0; }"
    path = build(tmp_path / "libcufile.so.0", source, "read_async", DRIVER)
    [line] = lines([path], "read_async")
    assert line.startswith(f"{path} calls cuStreamWaitValue32_v2, which is not supported")


# cuBLAS and cuBLASLt test a flag in the handle. The other read stands for a larger structure.
LOOKS_INSIDE = "int NAME(char *handle) { return handle[0xb8] | handle[100000] ? 0 : 7; }"
GIVES_HANDLE = """
#include <unistd.h>
int cublasCreate_v2(void **), cublasDestroy_v2(void *), look(char *);
int main() {
    void *handle;
    if (cublasCreate_v2(&handle))
        return 1;
    ACTIONS
    return 0;
}
"""
LOOK = "if (look(handle) != 7) return 2;"
DESTROY = "if (cublasDestroy_v2(handle)) return 3;"


@pytest.fixture
def with_handle(under_run, tmp_path):
    def call(actions, more_source="", *links):
        source = GIVES_HANDLE.replace("ACTIONS", actions) + more_source
        links = [*links, CUBLAS, f"-Wl,-rpath,{tmp_path}", f"-Wl,-rpath-link,{GUEST}"]
        result = run(*under_run, compile_c(tmp_path / "program", source, *links))
        assert result.returncode == 0, result.stderr
        return vgpu.messages(result.stderr)

    return call


@pytest.mark.parametrize("ending", ["", DESTROY, DESTROY + "_exit(0);"])
def test_another_version_that_looks_inside_our_handle_refuses_it(with_handle, tmp_path, ending):
    older = build(tmp_path / "libcublas.so.11", LOOKS_INSIDE, "look")
    [line] = with_handle(LOOK + ending, "", older)
    assert f"{older} is a version that vgpu does not carry" in line
    assert with_handle(ending, "", older) == []


def test_so_does_a_copy_that_is_linked_statically(with_handle, tmp_path):
    [line] = with_handle(LOOK, LOOKS_INSIDE.replace("NAME", "look"))
    assert f"{tmp_path}/program " in line and "Link them dynamically" in line


def test_one_that_has_had_its_line_gets_none_for_looking_inside(with_handle, tmp_path):
    source = LOOKS_INSIDE.replace("NAME", "look") + WITH_TABLE.replace("NAME", "create")
    [line] = with_handle(f"int create(); create(); {LOOK}", source, DRIVER)
    assert "private driver table" in line


def test_a_destroyed_handle_is_not_taken_for_the_next(with_handle):
    again = "void *next; if (cublasCreate_v2(&next) || cublasDestroy_v2(handle) != 1) return 4;"
    assert with_handle(DESTROY + again) == []


def test_cublasxt_is_named_once(with_handle):
    actions = """void *xt;
        int device = 0, cublasXtCreate(), cublasXtDeviceSelect(), cublasXtSetBlockDim(),
            cublasXtDestroy();
        if (cublasXtCreate(&xt) || !cublasXtDeviceSelect(xt, 1, &device) ||
            !cublasXtSetBlockDim(xt, 64) || cublasXtDestroy(xt)) return 4;"""
    [line] = with_handle(actions)
    assert "cublasXt is not supported" in line


def test_nvidias_own_nvblas_computes_on_the_cpu(under_run, tmp_path):
    script = """import sys
from ctypes import *
two, one, a, c = byref(c_int(2)), byref(c_float(1)), (c_float * 4)(1, 2, 3, 4), (c_float * 4)()
CDLL(sys.argv[1]).sgemm_(b"N", b"N", two, two, two, one, a, two, a, two, one, c, two)
print(*c)
"""
    nvblas, settings = NVIDIA / "libnvblas.so.13", tmp_path / "nvblas.conf"
    settings.write_text("NVBLAS_CPU_BLAS_LIB libopenblas.so.0\n")
    result = run(*under_run, sys.executable, "-c", script, nvblas, NVBLAS_CONFIG_FILE=settings)
    assert (result.returncode, result.stdout) == (0, "7.0 10.0 15.0 22.0\n")
    [line] = vgpu.messages(result.stderr)
    assert f"{nvblas} is a library that vgpu does not carry" in line
