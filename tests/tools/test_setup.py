"""scripts/setup.sh does what is missing, once. The package managers are stand-ins."""

import subprocess

import pytest

from tools.project import ROOT

# Stands in for python3, and copies itself to be the venv's python.
PYTHON = r"""
case "$*" in
  -V) echo Python 3.11.0 ;;
  "-m venv"*) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python" ;;
  "-m pip"*)
    echo "$*" >>"$CALLS"
    while [ $# -gt 0 ]; do
      case $1 in --target) target=$2 ;; -r) list=$2 ;; esac
      shift
    done
    [ -z "$target" ] || for wheel in $(sed -n '/^nvidia/{s/-/_/g;s/==/-/p}' "$list"); do
      mkdir -p "$target/$wheel.dist-info"
    done
    [ "${list##*/}" != "$INTERRUPT" ] ;;
esac
"""


@pytest.fixture
def path(bare_path, script, tmp_path, monkeypatch):
    folder = bare_path("bash cat cmp cp dirname env flock grep mkdir mv readlink rm sed touch")
    monkeypatch.setenv("VGPU_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    script(folder / "python3", PYTHON)
    script(folder / "id", 'echo "${USER_ID:-0}"')
    script(folder / "dpkg", "")
    script(folder / "dpkg-query", 'case " $MISSING " in *" $4 "*) exit 1 ;; esac; echo installed')
    script(folder / "apt-cache", '[ "$2" = clang-tidy-14 ] || echo "$2"')
    script(folder / "apt-get", 'echo "apt-get $*" >>"$CALLS"')
    return folder


@pytest.fixture
def set_up(path, tmp_path, monkeypatch):
    def run(step, **variables):
        (tmp_path / "calls").write_text("")
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            command = [ROOT / "scripts/setup.sh", step]
            result = subprocess.run(command, capture_output=True, text=True, timeout=30)
        return result.returncode, result.stderr, (tmp_path / "calls").read_text().splitlines()

    return run


@pytest.mark.parametrize("step", ["build", "harness", "check"])
def test_an_interrupted_step_is_redone_and_a_finished_one_is_silent(set_up, step):
    assert set_up(step, INTERRUPT=f"{step}-requirements.txt")[0] != 0
    status, _, [pip, *more] = set_up(step)
    assert status == 0
    assert "--ignore-installed" in pip and pip.endswith(f"{step}-requirements.txt")
    assert len(more) == (2 if step == "build" else 0), "the build step also fetches both CUDAs"
    assert set_up(step) == (0, "", [])


def test_an_interrupted_download_of_cuda_is_redone(set_up):
    assert set_up("build", INTERRUPT="cuda13-requirements.txt")[0] != 0
    status, _, calls = set_up("build")
    assert status == 0
    assert [call.split("/")[-1] for call in calls] == [
        f"cuda{n}-requirements.txt" for n in (13, 12)
    ]


def test_only_the_steps_missing_packages_are_installed(set_up):
    status, _, calls = set_up("check", MISSING="cmake clang-tidy-14 clang-tidy")
    assert status == 0
    assert calls[0] == "apt-get update"
    assert calls[1].endswith("install -y --no-install-recommends clang-tidy")


def test_a_user_installs_packages_through_sudo(set_up, path, script):
    script(path / "sudo", 'echo sudo >>"$CALLS"; exec "$@"')
    status, _, calls = set_up("build", MISSING="cmake", USER_ID="1000")
    assert status == 0
    assert calls[:3] == ["sudo", "apt-get update", "sudo"]


def test_without_sudo_the_user_is_told_what_to_install(set_up):
    status, message, calls = set_up("build", MISSING="g++ cmake", USER_ID="1000")
    assert (status, calls) == (1, [])
    assert message.endswith("apt-get install g++ cmake\n")
