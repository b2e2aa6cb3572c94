"""vgpu doctor says what would keep a given program off the GPU, and never runs it."""

import os

import pytest

from tests.discovery.support import (
    GUEST,
    NVIDIA,
    PROGRAMS,
    USES_CUDA,
    Diagnosis,
    compile_c,
    host_with,
    library,
    run,
    stub_driver,
)


@pytest.mark.parametrize("program", ["squares-shared", "squares-static"])
def test_a_sound_program_passes(server, program):
    diagnosis = Diagnosis(server, program, PATH=PROGRAMS)
    assert f"{program} can use the GPU" in diagnosis.said("ok")
    assert program not in diagnosis.said("warning")
    assert ("CUDA 13's runtime linked statically" in diagnosis.said("ok")) == ("static" in program)


def test_a_stripped_static_runtime(server, tmp_path):
    run("strip", "-o", tmp_path / "stripped", PROGRAMS / "squares-static")
    fault = Diagnosis(server, tmp_path / "stripped").fault_in("program")
    assert "stripped" in fault.replace(str(tmp_path), "") and "-cudart shared" in fault


def test_a_static_runtime_in_a_library(server, tmp_path):
    squares = PROGRAMS / "libsquares.so"
    assert "in a shared library" in Diagnosis(server, squares).fault_in("program")
    user = compile_c(tmp_path / "user", "int main() {}", squares)
    assert f"{squares} has NVIDIA's runtime" in Diagnosis(server, user).said("warning")


def test_an_unsupported_import_is_a_warning(server, tmp_path):
    name = next(n for n in (GUEST / "unsupported.txt").read_text().split() if n.startswith("cuGr"))
    source = f"{USES_CUDA} int {name}(); int main() {{ return {name}(); }}"
    diagnosis = Diagnosis(server, compile_c(tmp_path / "p", source, GUEST / "libcuda.so.1"))
    assert f"not supported: {name}. " in diagnosis.said("warning")
    assert not diagnosis.said("fault")


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("libnccl.so.2", ", which does not work on vgpu"),
        ("libcufile.so.0", " is cuFile, which works on vgpu only in its compatibility mode"),
    ],
)
def test_one_of_nvidias_other_libraries_is_a_warning(server, tmp_path, name, verdict):
    runtime = 'char *marks = "cudaErrorCudartUnloading libcuda.so.1 cuGetExportTable";'
    options = [library(tmp_path / name, runtime), "-Wl,-rpath,$ORIGIN"]
    diagnosis = Diagnosis(server, compile_c(tmp_path / "p", "int main() {}", *options))
    assert name + verdict in diagnosis.said("warning")
    assert "Rebuild" not in diagnosis.said("warning") and not diagnosis.said("fault")


def test_a_missing_import_is_a_fault(server, tmp_path):
    newer = library(tmp_path / "libcuda.so.1", "int cuTimeTravel() {}")
    source = "int cuTimeTravel(); int main() { return cuTimeTravel(); }"
    fault = Diagnosis(server, compile_c(tmp_path / "p", source, newer)).fault_in("program")
    assert "vgpu lacks: cuTimeTravel." in fault


def test_a_runtime_that_vgpu_does_not_replace(server, tmp_path):
    old = library(tmp_path / "libcudart.so.11.0")
    program = compile_c(tmp_path / "p", "int main() {}", old, "-Wl,-rpath,$ORIGIN")
    assert f"{old}, which vgpu does not replace" in Diagnosis(server, program).fault_in("program")


def test_a_programs_own_runtime_wins_when_nothing_is_preloaded(server, tmp_path):
    options = [NVIDIA / "libcudart.so.13", f"-Wl,--disable-new-dtags,-rpath,{NVIDIA}"]
    program = compile_c(tmp_path / "p", "int main() {}", *options)
    fault = Diagnosis(server, program, LD_LIBRARY_PATH=GUEST).fault_in("program")
    assert f"would load {NVIDIA}/libcudart.so.13" in fault and '"vgpu run"' in fault


def test_a_stub_driver_on_a_programs_own_path_is_named(server, tmp_path):
    stub = stub_driver(tmp_path / "stubs")
    program = compile_c(tmp_path / "p", "int main() {}", stub, "-Wl,-rpath,$ORIGIN/stubs")
    assert str(stub) in Diagnosis(server, program).said("warning")


def test_ptx_that_is_too_new_for_the_host(tmp_path):
    with host_with(tmp_path, "int cuDriverGetVersion(int *v) { *v = 12080; return 0; }") as host:
        fault = Diagnosis(host, PROGRAMS / "squares-shared").fault_in("program")
    assert "PTX 9.0, which is too new" in fault and "up to PTX 8.7" in fault


def test_no_code_for_the_device(tmp_path):
    pascal = """#include <dlfcn.h>
        int cuDeviceGetAttribute(int *value, int which, int device) {
            void *software = dlopen("libnvidia-ml.so.1", RTLD_NOW);
            int (*real)(int *, int, int) = dlsym(software, "cuDeviceGetAttribute");
            return which == 75 ? !(*value = 6) : real(value, which, device);
        }"""
    with host_with(tmp_path, pascal) as host:
        fault = Diagnosis(host, PROGRAMS / "squares-shared").fault_in("program")
    assert "for compute capability 6.0" in fault


def test_a_wholly_static_executable(server, tmp_path):
    program = compile_c(tmp_path / "p", "int main() {}", "-static")
    assert "no library can be preloaded" in Diagnosis(server, program).fault_in("program")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda elf: b"", "not an ELF file"),
        (lambda elf: b"#!/bin/sh\n", "a script"),
        (lambda elf: elf[:20], "cut short"),
        (lambda elf: elf[: len(elf) // 2], "cut short"),
        (lambda elf: elf[:18] + b"\x28\0" + elf[20:], "another kind of processor"),
        (lambda elf: elf[:32] + b"\xff" * 8 + elf[40:], "damaged"),
        (
            lambda elf: elf.replace(b"\x50\xed\x55\xba\1\0\x10\0", b"\x50\xed\x55\xba" * 2),
            "damaged",
        ),
    ],
    ids=["empty", "script", "header", "half", "machine", "segments", "fatbin"],
)
def test_an_odd_file_gets_a_message(server, tmp_path, change, message):
    (tmp_path / "odd").write_bytes(change((PROGRAMS / "squares-shared").read_bytes()))
    assert message in Diagnosis(server, tmp_path / "odd").fault_in("program")


def test_a_pipe_with_a_strange_name_neither_hangs_it_nor_spoils_its_output(server, tmp_path):
    pipe = os.fsencode(tmp_path) + b"/\x1b[2J\xff"
    os.mkfifo(pipe)
    assert "/ [2J?: it is not an ELF file" in Diagnosis(server, pipe).fault_in("program")


def test_nothing_of_the_program_runs(server, tmp_path):
    mark = tmp_path / "ran"
    source = f'int creat(); __attribute__((constructor)) void f() {{ creat("{mark}", 0600); }}'
    marker = library(tmp_path / "libmarker.so", source)
    for option in (marker, f"-Wl,--audit,{marker}"):
        program = compile_c(tmp_path / "p", "int main() {}", option, "-Wl,-rpath,$ORIGIN")
        assert Diagnosis(server, program).checks[-1] == "program"
        assert not mark.exists()
        run(program)
        mark.unlink()


def test_the_loader_can_write_nothing_while_it_lists_a_program(server, tmp_path):
    source = f"""#include <fcntl.h>
        #include <stdlib.h>
        #include <unistd.h>
        unsigned la_version(unsigned version) {{
            if (getenv("LD_TRACE_LOADED_OBJECTS") && open("{tmp_path}/mark", O_CREAT, 0600) < 0)
                _exit(write(2, "refused", 7));
            return version;
        }}"""
    auditor = library(tmp_path / "libauditor.so", source)
    diagnosis = Diagnosis(server, PROGRAMS / "squares-shared", LD_AUDIT=auditor)
    assert "will not load: refused" in diagnosis.fault_in("program")
    assert not (tmp_path / "mark").exists()
