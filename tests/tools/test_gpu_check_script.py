"""The gpu-check script reports each difference, on stand-ins whose results are chosen here."""

import os
import shutil
import subprocess

import pytest

from tools.project import ROOT


def cmocka(**results):
    lines = [f"[ RUN      ] {name}\n[ {result:^8} ] {name}" for name, result in results.items()]
    return "cat <<END\n{}\nEND".format("\n".join(lines))


@pytest.fixture
def check(tmp_path, script):
    def run(native, remote, ldd=""):
        folder = tmp_path / "gpu check"
        script(folder / "bin/vgpu", '[ "$3" = nvidia ] || exit 9; shift 4; REMOTE=1 exec "$@"')
        script(folder / "tests/api_x", f'if [ "$REMOTE" ]; then\n{remote}\nelse\n{native}\nfi')
        script(tmp_path / "path/ldd", f"echo '{ldd}'")
        shutil.copy(ROOT / "scripts/gpu-check.sh", folder / "run")
        result = subprocess.run(
            [folder / "run", "--logs", tmp_path / "logs", "--timeout", "2"],
            env=os.environ | {"PATH": f"{tmp_path}/path:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        return result.returncode, result.stdout.splitlines()[1:], result.stderr

    return run


def test_equal_runs_pass(check):
    both = cmocka(a="OK", b="SKIPPED")
    status, report, _ = check(both, both)
    assert (status, report) == (0, ["1 passed both ways, 1 skipped, 0 failed both ways, 0 differ"])


def test_each_difference_is_named(check):
    status, report, _ = check(
        cmocka(a="OK", b="OK", c="FAILED", d="OK", e="FAILED"),
        cmocka(a="OK", b="FAILED", c="OK", d="SKIPPED", e="FAILED"),
    )
    assert status == 1
    assert report == [
        "DIFFERS  api_x/b: passed natively, failed through vgpu",
        "DIFFERS  api_x/c: failed natively, passed through vgpu",
        "DIFFERS  api_x/d: passed natively, skipped through vgpu",
        "FAILS    api_x/e: failed both ways",
        "1 passed both ways, 0 skipped, 1 failed both ways, 3 differ",
    ]


@pytest.mark.parametrize(("ending", "code"), [("kill -KILL $$", 137), ("exec sleep 30", 124)])
def test_a_crash_or_a_hang_is_a_difference(check, ending, code):
    status, report, _ = check(cmocka(a="OK", b="OK"), f"echo '[ RUN      ] a'; {ending}")
    assert status == 1
    assert set(report[:-1]) == {
        "DIFFERS  api_x/a: passed natively, unfinished through vgpu",
        "DIFFERS  api_x/b: passed natively, not run through vgpu",
        f"DIFFERS  api_x: exit status 0 natively, exit status {code} through vgpu",
    }


def test_a_host_where_nothing_passes_proves_nothing(check):
    status, _, errors = check(cmocka(a="FAILED"), cmocka(a="FAILED"))
    assert status == 2
    assert "no test passes natively" in errors


@pytest.mark.parametrize(
    ("ldd", "message"),
    [
        ("libcuda.so.1 => not found", "NVIDIA's driver"),
        ("libcublas.so.13 => not found", "cuBLAS 13"),
        ("libc.so.6: version GLIBC_2.38 not found", "glibc is too old"),
    ],
)
def test_a_missing_library_is_named(check, ldd, message):
    status, _, errors = check(cmocka(a="OK"), cmocka(a="OK"), ldd)
    assert status == 2
    assert message in errors
