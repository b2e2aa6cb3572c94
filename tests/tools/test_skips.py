"""A skip fails unless it is listed, and the list names only tests that exist."""

import os
import re
import subprocess
import sys

import pytest

from tools import skips
from tools.project import ROOT, HarnessError, build_dir

PLANTED = """
import pytest
def test_called(): pytest.skip("its own words")
@pytest.mark.skipif(True, reason="marked")
def test_marked(): pass
@pytest.fixture
def lacking(): pytest.skip()
def test_by_fixture(lacking): pass
@pytest.mark.xfail
def test_expected(): assert False
@pytest.mark.parametrize("each", [])
def test_no_cases(each): pass
def test_part(subtests):
    with subtests.test(): pytest.skip()
"""
KINDS = ["called", "marked", "by_fixture", "expected", "no_cases[NOTSET]", "part"]
PYTHON_TESTS = ["test_whole.py", *(f"test_planted.py::test_{kind}" for kind in KINDS)]

PROGRAM = """
#include "testing.h"
static void talks(void **state) { for (int i = 0; i < 999; i++) print_message("much to say\\n"); }
static void skips(void **state) { skip(); }
int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(talks), cmocka_unit_test(skips)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""
CTEST_FILE = """
add_test(program ./program)
add_test(by_status false)
set_tests_properties(by_status PROPERTIES SKIP_RETURN_CODE 1)
add_test(disabled true)
set_tests_properties(disabled PROPERTIES DISABLED ON)
"""
C_TESTS = ["by_status", "disabled", "program/skips"]


def run(*command, cwd=ROOT, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def allow(root, tests, more='reason = "planted"'):
    (root / skips.LIST).parent.mkdir(exist_ok=True)
    (root / skips.LIST).write_text(f"[[skip]]\ntests = {tests}\n{more}\n")


def refused(output):
    return set(re.findall(r"^(?:tests: )?(\S+) was skipped, which", output, re.MULTILINE))


def missing(names):
    """Tests within C programs are looked for when those run."""
    files = {name.partition("::")[0] for name in names if name.startswith("tests/")}
    files = [file for file in files if (ROOT / file).exists()]
    status, collected = run(sys.executable, "-m", "pytest", "--collect-only", "-q", *files)
    assert status == 0, collected
    programs = re.findall(r"#\d+: (\S+)", run("ctest", "--test-dir", build_dir(), "-N")[1])
    return {
        name
        for name in names
        if name.partition("/")[0] not in programs
        and not any(skips.includes(name, test) for test in collected.splitlines())
    }


def test_the_list_names_only_tests_that_exist():
    planted = {"tests/gone.py", "tests/tools/test_skips.py::test_the_list", "gone", "gone/test"}
    listed = {name for entry in skips.read(ROOT) for name in entry.tests}
    assert missing(listed | planted) == planted


def test_pytest_fails_on_each_kind_of_skip_until_it_is_listed(tmp_path):
    (tmp_path / "pyproject.toml").write_text((ROOT / "pyproject.toml").read_text())
    (tmp_path / "test_planted.py").write_text(PLANTED)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('absent')")
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors", "."]

    allow(tmp_path, ["test_planted.py"])
    status, output = run(*command, cwd=tmp_path)
    assert (status, refused(output)) == (1, set(PYTHON_TESTS))
    assert "Skipped: its own words" in output

    expected = "test_planted.py::test_expected"
    allow(tmp_path, [test for test in PYTHON_TESTS if test != expected])
    status, output = run(*command, cwd=tmp_path)
    assert (status, refused(output)) == (1, {expected})

    allow(tmp_path, PYTHON_TESTS)
    status, output = run(*command, cwd=tmp_path)
    assert status == 0, output


@pytest.fixture
def ctest(tmp_path):
    (tmp_path / "program.c").write_text(PROGRAM)
    assert run("cc", f"-I{ROOT}/tests", "program.c", "-lcmocka", "-oprogram", cwd=tmp_path)[0] == 0
    (tmp_path / "CTestTestfile.cmake").write_text(CTEST_FILE)
    command = [sys.executable, "-m", "tools.skips.ctest"]
    return lambda **variables: run(*command, cwd=tmp_path, **variables)


def test_ctest_fails_on_each_kind_of_skip_until_it_is_listed(ctest, tmp_path):
    allow(tmp_path, ["program"])
    status, output = ctest(CMOCKA_MESSAGE_OUTPUT="tap")
    assert (status, refused(output)) == (1, set(C_TESTS))
    allow(tmp_path, C_TESTS)
    assert ctest()[0] == 0


def test_a_listed_test_that_its_program_lacks_fails(ctest, tmp_path):
    allow(tmp_path, [*C_TESTS, "program/talk"])
    status, output = ctest()
    assert status == 1 and "names program/talk, but there is no such test" in output


def test_a_failure_stays_a_failure_even_if_listed(ctest, tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text("add_test(fails false)")
    allow(tmp_path, ["fails"])
    assert ctest()[0] != 0


def test_an_entry_with_a_condition_counts_only_where_that_holds(bare_path, script):
    entries = [skips.Entry(["tests/a"], "planted", when="no conda")]
    folder = bare_path("sh")
    assert not skips.refusal(entries, "tests/a/test_b.py::test_c")
    assert skips.refusal(entries, "tests/another/test_b.py::test_c")
    script(folder / "micromamba", "")
    assert skips.refusal(entries, "tests/a/test_b.py::test_c")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("", "reason"),
        ('reason = " "', "a reason"),
        ('reason = "planted"\nwhen = "raining"', '"raining" is not one of'),
        ('reason = "planted"\nwhne = "no conda"', "whne"),
    ],
)
def test_a_bad_entry_is_refused(tmp_path, more, cause):
    allow(tmp_path, ["test"], more)
    with pytest.raises(HarnessError, match=cause):
        skips.read(tmp_path)
