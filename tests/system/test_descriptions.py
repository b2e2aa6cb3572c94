"""A description that could leave the worker open, or that is mistaken, fails the build."""

import re
import shutil
import subprocess
import sys

import pytest

from tools.project import ROOT, cache_dir

HEADER = """
typedef enum { TOY_OK = 0, TOY_BAD = 1 } toyStatus;
typedef struct toy *toyHandle;
typedef struct plan *toyPlan;
typedef struct CUstream_st *cudaStream_t;
typedef float *hiddenPointer;
struct nested { int count; struct { hiddenPointer data; } inner[2]; };
toyStatus toyCreate(toyHandle *handle);
toyStatus toyDestroy(toyHandle handle);
toyStatus toyDestroyPlan(toyPlan plan);
toyStatus toyAsk(toyHandle handle, toyPlan plan);
toyStatus toyNewer();
toyStatus toyRun(toyHandle handle, int n, %s, cudaStream_t stream);
"""
DESCRIPTION = """
title = "Toy"
version = 1
headers = ["toy.h"]
functions = "toy[A-Z]"
sonames = ["libtoy.so.1"]
[statuses]
type = "toyStatus"
success = "TOY_OK"
%s
[objects.toyHandle]
destroy = "toyDestroy"
[calls.toyCreate]
kind = "job"
roles.handle = "new"
[calls.toyRun]
roles.stream = "stream"
"""
PLANS = '\n[objects.toyPlan]\ndestroy = "toyDestroyPlan"\n'
SECOND = 'roles.x = "second"'
ASK = '[calls.toyAsk]\nkind = "job"\nroles.plan = "second"\n'
FAILURES = "invalid unsupported out_of_memory bad_handle not_started failed uncapturable"


def generate(folder, include, output):
    command = [sys.executable, "-B", ROOT / "src/generate/library.py", folder, "--compiler", "cc"]
    command += ["--include", include, "--output", output]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def describe(tmp_path):
    def run(parameters, lines):
        (tmp_path / "toy").mkdir(exist_ok=True)
        (tmp_path / "toy.h").write_text(HEADER % parameters)
        statuses = "\n".join(f'{name} = "TOY_BAD"' for name in FAILURES.split())
        (tmp_path / "toy/library.toml").write_text(DESCRIPTION % statuses + lines)
        return generate(tmp_path / "toy", tmp_path, tmp_path / "out")

    return run


@pytest.mark.parametrize(
    "parameter",
    ["float *x", "const void *x", "hiddenPointer x", "float x[]", "float x[4]", "int (*x)(int)"],
)
def test_a_pointer_with_no_role_fails_however_it_is_spelled(describe, parameter, tmp_path):
    result = describe(parameter, "")
    assert result.returncode
    assert 'toyRun: the pointer "x" has no role' in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("parameters", "lines", "complaint"),
    [
        ("const struct nested *x", 'roles.x = "in(1)"', "leads to pointers"),
        ("const struct unknown *x", 'roles.x = "in(1)"', "leads to pointers"),
        ("float **x", 'roles.x = "out(1)"', "leads to pointers"),
        ("struct nested x", "", "is a structure"),
        ("float *x", 'roles.x = "device"', "takes a size"),
        ("void *x", 'roles.x = "device(n)"', "an element's size"),
        ("float *x", 'roles.x = "host(n)"', "is no role"),
        ("const float *x", 'roles.x = "out(n)"', "is const"),
        ("float *x", 'roles.x = "stream"', "cannot be stream"),
        ("int *m, float *x", 'roles.m = "in(1)"\nroles.x = "in(*m)"', 'cannot use "m"'),
        ("int *m, float *x", 'roles.m = "device(1)"\nroles.x = "device(*m)"', 'cannot use "m"'),
        ("float *x", 'roles.x = "scalar"', "device_scalars"),
        ("float *x", 'roles.x = "in(n)"\nroles.y = "in(n)"', 'no pointer named "y"'),
        ("int x", 'role.x = "in(n)"', 'takes no "role"'),
        ("int x", '[calls."toy{Run,Walk}"]\nroles.stream = "stream"', "declare no toyWalk"),
        ("int x", '[calls."toy{Run}"]\nroles.stream = "stream"', "described twice"),
        ("toyPlan x", PLANS, 'Another needs the role "second"'),
        ("toyPlan x", SECOND, '"x" is not among the [objects]'),
        ("toyHandle x", SECOND, "a first, of another type"),
        ("toyPlan x", f'{SECOND}\nroles.handle = "second"{PLANS}', "only a job can do without"),
        ("toyPlan x, toyPlan y", f'{SECOND}\nroles.y = "second"{PLANS}', "there is no third"),
        ("int x", f"{PLANS}{ASK}cached = true", "names two or uses the device cannot be cached"),
    ],
)
def test_a_mistake_is_named(describe, parameters, lines, complaint):
    result = describe(parameters, lines)
    assert result.returncode
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr


def test_the_digest_follows_what_both_ends_must_agree_on(describe, tmp_path):
    def digest(parameters, lines):
        assert not describe(parameters, lines).returncode
        return (tmp_path / "out/tables.c").read_text().partition("UINT64_C(")[2].split(")")[0]

    first = digest("const float *x", 'roles.x = "in(n)"')
    assert digest("const float *x", 'roles.x = "in(n)"\nplain = "n > 0"') == first
    assert digest("const float *x", 'roles.x = "in(n + 1)"') != first
    assert digest("const double *x", 'roles.x = "in(n)"') != first


def test_a_second_object_has_its_own_kind_and_may_be_capturable(describe, tmp_path):
    def tables(facts):
        result = describe("toyPlan x", SECOND + PLANS + facts)
        assert not result.returncode, result.stderr
        return (tmp_path / "out/tables.c").read_text()

    assert re.search(r"\.to_second = [^=]*toyPlan_kind", tables(""))
    kinds = r'"(toyHandle|toyPlan)", "", false, true'
    assert re.findall(kinds, tables("")) == []
    assert re.findall(kinds, tables("capturable = true")) == ["toyPlan"]


def test_a_real_description_fails_once_it_loses_a_role(tmp_path):
    folder = shutil.copytree(ROOT / "src/api/cublas", tmp_path / "cublas")
    path = folder / "library.toml"
    path.write_text(path.read_text().replace('beta = "scalar"\n', ""))
    result = generate(folder, cache_dir() / "cuda13/nvidia/cu13/include", tmp_path / "out")
    assert 'the pointer "beta" has no role' in result.stderr


def test_a_function_that_a_call_may_use_is_looked_up_but_not_required(describe, tmp_path):
    def tables(key):
        result = describe("int x", f'{key} = ["toyNewer"]')
        assert not result.returncode, result.stderr
        assert "*toyNewer;" in (tmp_path / "out/host.h").read_text()
        return (tmp_path / "out/tables.c").read_text()

    assert ".use_count = 2" in tables("uses")
    assert ".use_count = 2" not in tables("may_use")
