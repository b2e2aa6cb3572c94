"""nvcc's default, a static runtime, runs on vgpu's, or is told why not."""

import pytest

from tests.discovery.support import NVIDIA, PROGRAMS, SUM, compile_c, run
from tools import vgpu
from tools.project import cache_dir

# Enough of a runtime to be taken for one. cudaFree is shorter than a jump, and has no padding.
TIGHT_RUNTIME = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
void *imports[] = {dlopen, mkfifo, shm_open};
#define FUNCTION(name, code) ".type " #name ", @function\n" #name ": " code "\n" \
                             ".size " #name ", . - " #name "\n"
asm(".text\n" FUNCTION(__cudaRegisterFatBinary, "ret; .skip 15")
    FUNCTION(cudaLibraryLoadData, "ret; .skip 15")
    FUNCTION(cudaFree, "xor %eax, %eax; ret") FUNCTION(neighbour, "mov $42, %eax; ret")
    FUNCTION(cudaRuntimeGetVersion, "ret") ".skip 15\n");
int cudaFree(void *), neighbour(void), cudaRuntimeGetVersion(int *);
int main() {
    int version = 0;
    cudaRuntimeGetVersion(&version);
    printf("%d %d %d", cudaFree(0), neighbour(), version / 1000);
}
"""


@pytest.mark.parametrize("program", ["squares-static", "squares-fixed"])
def test_an_executable_with_symbols_computes_from_its_constructors_on(under_run, program):
    result = run(*under_run, PROGRAMS / program)
    assert (result.returncode, result.stdout, result.stderr) == (0, SUM, "")


def test_it_is_redirected_when_started_through_the_loader(under_run):
    result = run(*under_run, "/lib64/ld-linux-x86-64.so.2", PROGRAMS / "squares-static")
    assert result.stdout == SUM


@pytest.mark.parametrize("major", [12, 13])
def test_each_runtime_is_redirected_to_its_own_major_version(under_run, tmp_path, major):
    source = """int cudaRuntimeGetVersion(int *), cudaGetDeviceCount(int *);
        int main() {
            int version = 0, count = 0;
            return cudaGetDeviceCount(&count) || cudaRuntimeGetVersion(&version) || count != 1
                ? 1 : version / 1000;
        }"""
    folder = NVIDIA if major == 13 else cache_dir() / "cuda12/nvidia/cuda_runtime/lib"
    archive = folder / "libcudart_static.a"
    program = compile_c(tmp_path / "version", source, archive, "-ldl", "-lrt", "-pthread")
    result = run(*under_run, program)
    assert (result.returncode, result.stderr) == (major, "")


def test_a_function_shorter_than_the_jump_does_not_harm_its_neighbour(under_run, tmp_path):
    program = compile_c(tmp_path / "tight", TIGHT_RUNTIME, "-ldl", "-lrt")
    assert run(program).stdout == "0 42 0"
    assert run(*under_run, program).stdout == "0 42 13"


def test_a_stripped_executable_gets_one_line_with_the_remedy(under_run, tmp_path):
    run("strip", "-o", tmp_path / "stripped", PROGRAMS / "squares-static")
    result = run(*under_run, tmp_path / "stripped")
    assert result.returncode == 1
    [line] = vgpu.messages(result.stderr)
    assert "linked statically" in line and "-cudart shared" in line
    assert str(tmp_path / "stripped") in line
