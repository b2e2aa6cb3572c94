"""Children keep the GPU, whatever their parent does to their environment."""

import re

import pytest

from tests.discovery.support import GUEST, PROGRAMS, SUM, compile_c, library, run, stub_driver
from tools import vgpu

SPAWNER = PROGRAMS / "spawner"
SQUARES = PROGRAMS / "squares-shared"
INTERPOSER = PROGRAMS / "libinterposer.so"
HOOK = GUEST / "libvgpu-exec.so"
WAYS = "execl execlp execle execv execvp execve execvpe fexecve execveat vfork posix_spawn"
WAYS += " posix_spawnp system popen"


def variables(result):
    assert result.returncode == 0, result.stderr
    pairs = [line.split("=", 1) for line in result.stdout.splitlines()]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


@pytest.mark.parametrize("way", WAYS.split())
def test_a_child_with_a_cleared_environment_computes_on_the_gpu(under_run, way):
    result = run(*under_run, SPAWNER, way, SQUARES)
    assert (result.returncode, result.stdout, result.stderr) == (0, SUM, "")


@pytest.mark.parametrize("way", ["execve", "system"])
def test_the_childs_own_entries_and_values_are_kept(under_run, server, way):
    own = ["LD_PRELOAD=libm.so.6", "LD_LIBRARY_PATH=/a::/b", "VGPU_DISABLE=spin", "OTHER=1"]
    inherited = {"VGPU_DISABLE": "all", "VGPU_NOTE": "it's $(text)", "UNRELATED": "1"}
    seen = variables(run(*under_run, SPAWNER, way, "/usr/bin/env", *own, **inherited))
    first, *ours = seen["LD_PRELOAD"].split(":")
    assert first == "libm.so.6"
    assert sorted(ours) == sorted(map(str, GUEST.glob("libvgpu-*.so")))
    assert seen["LD_LIBRARY_PATH"] == f"{GUEST}:/a::/b"
    assert (seen["VGPU_SERVER"], seen["VGPU_DISABLE"]) == (server, "spin")
    assert (seen["VGPU_NOTE"], seen["OTHER"]) == ("it's $(text)", "1")
    assert "UNRELATED" not in seen


@pytest.mark.parametrize("way", ["system", "popen"])
def test_a_shell_command_keeps_its_text_and_its_status(under_run, way):
    result = run(*under_run, SPAWNER, way, """echo "it's" '$HOME' $0 $#; exit 7""")
    assert (result.returncode, result.stdout) == (7, "it's $HOME sh 0\n")


def test_an_environment_too_large_for_the_stack_is_carried(under_run):
    result = run(*under_run, SPAWNER, "vfork", SQUARES, *(f"V{i}=" for i in range(5000)))
    assert result.stdout == SUM


def test_nothing_piles_up_over_generations(under_run):
    show = ["printenv", "LD_PRELOAD", "LD_LIBRARY_PATH", "PATH"]
    once = run(*under_run, *show)
    assert len(once.stdout.splitlines()) == 3
    assert run(*under_run, "env", *under_run, "env", "env", *show).stdout == once.stdout


def test_a_failed_exec_reports_its_own_cause(under_run):
    result = run(*under_run, "env", "-i", "/no/such/program", LC_ALL="C")
    assert result.returncode == 127 and "No such file" in result.stderr


@pytest.mark.parametrize("order", ["first", "last"])
@pytest.mark.parametrize("program", ["squares-shared", "squares-static"])
def test_another_library_that_wraps_dlsym_and_execve_works_in_either_order(server, order, program):
    ours = list(map(str, GUEST.glob("libvgpu-*.so")))
    preload = ":".join([str(INTERPOSER), *ours] if order == "first" else [*ours, str(INTERPOSER)])
    setting = {"LD_PRELOAD": preload, "LD_LIBRARY_PATH": GUEST, "VGPU_SERVER": server}
    result = run(SPAWNER, "execve", PROGRAMS / program, f"LD_PRELOAD={INTERPOSER}", **setting)
    assert (result.stdout, result.stderr) == (SUM, "interposer: execve\n")


@pytest.mark.parametrize("name", ["libcuda.so.1", "libcuda.so"])
def test_a_stub_driver_on_the_search_path_loses(under_run, tmp_path, name):
    stub_driver(tmp_path)
    source = f"""#include <dlfcn.h>
        int main() {{ return ((int (*)(int))dlsym(dlopen("{name}", RTLD_NOW), "cuInit"))(0); }}"""
    program = compile_c(tmp_path / "open", source, "-ldl")
    assert run(program, LD_LIBRARY_PATH=tmp_path).returncode == 34
    assert run(*under_run, program, LD_LIBRARY_PATH=tmp_path).returncode == 0
    assert run(*under_run, "env", f"LD_LIBRARY_PATH={tmp_path}:{GUEST}", program).returncode == 0


def test_the_users_preloads_stay_first_unless_they_are_cuda(under_run, tmp_path):
    stub = stub_driver(tmp_path)
    result = run(*under_run, "printenv", "LD_PRELOAD", LD_PRELOAD=f"{stub} libm.so.6")
    first, *ours, last = result.stdout.strip().split(":")
    assert (first, last) == ("libm.so.6", str(stub))
    assert sorted(ours) == sorted(map(str, GUEST.glob("libvgpu-*.so")))


def test_a_preloaded_sanitizer_works(under_run):
    asan = run("cc", "-print-file-name=libasan.so").stdout.strip()
    result = run(*under_run, SQUARES, LD_PRELOAD=asan, ASAN_OPTIONS="detect_leaks=0")
    assert (result.returncode, result.stdout, result.stderr) == (0, SUM, "")


def test_a_child_that_cannot_reach_the_libraries_starts_quietly(under_run):
    if run("unshare", "-Urm", "true").returncode:
        pytest.skip("it needs user namespaces")
    script = 'mount -t tmpfs none "$0" && exec printenv LD_PRELOAD'
    result = run(*under_run, "env", "-i", "unshare", "-Urm", "sh", "-c", script, GUEST)
    assert (result.returncode, result.stdout, result.stderr) == (1, "", "")


def test_a_nested_run_wins(under_run, tmp_path):
    with vgpu.daemon("null", tmp_path / "vgpud.log") as inner:
        nested = vgpu.run_with(server=inner.address)
        seen = variables(run(*under_run, *nested, "env", "-i", "env"))
    assert seen["VGPU_SERVER"] == inner.address


@pytest.mark.parametrize("through", [[], ["env"]])
def test_a_vgpud_that_a_guest_starts_gets_the_machines_own_driver(under_run, tmp_path, through):
    library(tmp_path / "libcuda.so.1")
    command = [vgpu.program("vgpud"), "--no-state", "--backend", "nvidia"]
    command += ["--listen", f"unix:{tmp_path}/s"]
    result = run(*under_run, *through, *command, LD_LIBRARY_PATH=tmp_path)
    assert re.search(r"libcuda\.so\.1 has no cu", result.stderr), result.stderr


def test_a_child_can_be_let_go(under_run):
    seen = variables(run(*under_run, "env", "-i", "VGPU_INHERIT=0", "LD_PRELOAD=libm.so.6", "env"))
    assert seen == {"VGPU_INHERIT": "0", "LD_PRELOAD": "libm.so.6"}
    assert run(*under_run, "env", "VGPU_INHERIT=0", "printenv", "LD_PRELOAD").stdout == ""


def test_the_hook_needs_only_libc_and_exports_only_ways_to_start_a_program():
    needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", HOOK).stdout)
    assert set(needed) <= {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    exported = run("nm", "-D", "--defined-only", "--just-symbols", HOOK).stdout.split()
    assert set(exported) == {*WAYS.split(), "dlopen"} - {"vfork"}
