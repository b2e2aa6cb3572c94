"""What the gpu-check script finds and reports, on stand-ins whose results are chosen here."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.tools.bare_host import bare_host
from tools.gpu_check.folder import copy_script
from tools.project import build_dir

GUEST = build_dir() / "lib/vgpu/guest"
LISTENING = "echo 'vgpud: listening on x, serving a toy to the tenant default'; exec sleep 60"


def cmocka(**results):
    lines = [f"[ RUN      ] {name}\n[ {result:^8} ] {name}" for name, result in results.items()]
    return "cat <<END\n{}\nEND".format("\n".join(lines))


class Host:
    def __init__(self, home, script):
        self.home, self.folder, self.script = home, home / "gpu check", script
        copy_script(self.folder)
        self.program("bin/vgpu", 'shift 4; REMOTE=1 exec "$@"')
        self.program("bin/vgpud", LISTENING)
        self.program("programs/occupant", "echo cudaSuccess")
        self.test("x", cmocka(a="OK"))
        script(home / "path/ldd", "")
        (home / "driver").mkdir()
        for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
            (home / "driver" / name).symlink_to(GUEST / name)

    def program(self, name, body):
        self.script(self.folder / name, body)

    def test(self, name, native, remote=None):
        body = f'if [ "$REMOTE" ]; then\n{remote or native}\nelse\n{native}\nfi'
        self.program(f"tests/api_{name}", body)

    def run(self, *options, **environment):
        """Returns the exit status, and the verdicts before the summary."""
        usual = {"PATH": f"{self.home}/path:{os.defpath}", "LD_LIBRARY_PATH": self.home / "driver"}
        result = subprocess.run(
            [
                *bare_host(self.home / "local"),
                self.folder / "run",
                "--logs",
                "logs",
                "api",
                *options,
            ],
            env={"HOME": self.home, **usual, **environment},
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=60,
        )
        self.output, self.errors = result.stdout, result.stderr
        verdicts = re.findall(r"^[A-Z][A-Z ]{8}\S+: .*", self.output.split("\n\n")[0], re.M)
        return result.returncode, verdicts


@pytest.fixture
def host(tmp_path, script):
    return Host(tmp_path, script)


def test_equal_runs_pass(host):
    host.test("x", cmocka(a="OK", b="SKIPPED"))
    assert host.run() == (0, ["PASS     api_x: 1 test (1 skipped) passed both ways"])
    assert (host.home / "logs/report.txt").read_text() == host.output


def test_each_difference_is_named(host):
    host.test("x", cmocka(a="OK", b="OK", c="FAILED"), cmocka(a="OK", b="FAILED", c="OK"))
    host.test("y", cmocka(d="OK", e="FAILED"), cmocka(d="SKIPPED", e="FAILED"))
    host.test("z", *(f"{cmocka(f='OK')}\necho 'observed: n = {n}'" for n in (1, 2)))
    assert host.run() == (
        1,
        [
            "DIFFERS  api_x/b: passed natively, failed through vgpu",
            "DIFFERS  api_x/c: failed natively, passed through vgpu",
            "DIFFERS  api_y/d: passed natively, skipped through vgpu",
            "FAILS    api_y/e: failed both ways",
            "DIFFERS  api_z/f/1: observed: n = 1 natively, observed: n = 2 through vgpu",
        ],
    )
    assert host.output.endswith("\nDIFFERS  api_x api_y api_z\nFAILS    api_y\n")


def test_a_program_that_runs_no_test_fails(host):
    host.test("x", "true")
    assert host.run() == (1, ["FAILS    api_x: it ran no test"])


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [("kill -KILL $$", "exit status 137"), ("trap '' TERM; sleep 60", "hung for 2 s")],
)
def test_a_crash_or_a_hang_is_a_difference(host, ending, outcome):
    host.test("x", cmocka(a="OK", b="OK"), f"echo '[ RUN      ] a'; {ending}")
    assert host.run("--timeout", "2") == (
        1,
        [
            f"DIFFERS  api_x: exit status 0 natively, {outcome} through vgpu",
            "DIFFERS  api_x/a: passed natively, unfinished through vgpu",
            "DIFFERS  api_x/b: passed natively, not run through vgpu",
        ],
    )


def test_a_slow_program_that_shows_progress_has_not_hung(host):
    host.test("x", cmocka(a="OK"), f"for i in 1 2 3 4 5; do echo; sleep 1; done\n{cmocka(a='OK')}")
    assert host.run("--timeout", "3")[0] == 0


def test_what_the_budget_cuts_off_is_named_and_ended_but_not_judged(host):
    host.test("y", cmocka(a="OK"), f"echo $$ >{host.home}/pid; while echo; do sleep 0.1; done")
    host.test("z", cmocka(a="OK"))
    assert host.run("--budget", "5", "audit") == (2, ["PASS     api_x: 1 test passed both ways"])
    assert host.output.endswith("NOT RUN  api_y api_z audit: the budget of 5 s ran out\n")
    assert not Path("/proc", (host.home / "pid").read_text().strip()).exists()


def test_nothing_that_needs_a_kernel_passes_in_the_rehearsal(host):
    status, (verdict,) = host.run(REHEARSAL="1")
    assert status == 2
    assert verdict.startswith("UNJUDGED api_x") and verdict.endswith("could not be judged.")


@pytest.mark.parametrize(
    ("errors", "status", "verdict"),
    [
        ("0.001|0", 0, "PASS"),
        ("0.001|0.01", 1, "DIFFERS"),
        ("0.5|0", 1, "FAILS"),
        ("0|nan", 1, "DIFFERS"),
    ],
)
def test_pytorchs_numbers_are_judged_and_its_speeds_shown(host, errors, status, verdict):
    library = host.home / "venv/lib/python3.11/site-packages/torch/lib/libtorch_cuda.so"
    library.parent.mkdir(parents=True)
    library.touch()
    lines = f'[ "$REMOTE" ] && echo "result|a b|{errors}|150" || echo "result|a b|0|0|200"'
    host.script(host.home / "venv/bin/python3.11", lines)
    found, (_, line) = host.run("pytorch", VIRTUAL_ENV=host.home / "venv")
    assert (found, line.split()[:2]) == (status, [verdict, "pytorch/a-b:"])
    assert status or line.endswith("200 steps a second natively, 150 through vgpu (75.0%)")


def test_a_failed_benchmark_is_a_failure(host):
    host.program("bench/bench_x", r"printf 'launch\t1\t2\tus\t9\n'; [ -z $REMOTE ]")
    status, verdicts = host.run("benchmarks")
    assert status == 1 and verdicts[1].startswith("FAILS    bench_x: bench_x.vgpu: exit status 1")
    assert "gpu-check: bench_x failed" in host.errors
    assert re.search(r"launch +1 us \(2\) +1 us \(2\)", host.output)


def test_the_layers_are_named_and_one_that_breaks_the_driver_fails_and_is_left_out(host):
    host.program(
        "bin/vgpud",
        f"""case $* in *"--sandbox-without dumps,seccomp") ;; *)
              echo "vgpud: no. Start vgpud with --sandbox-without seccomp. If it only"; exit 1
            esac
            echo 'vgpud: the sandbox lacks its layer "uid": not root'
            echo 'vgpud: the sandbox is without dumps,seccomp, as --sandbox-without asks'
            echo 'vgpud: the sandbox has the layers limits,landlock'
            {LISTENING}""",
    )
    status, verdicts = host.run("--sandbox-without", "dumps")
    assert status == 1
    assert [line.split(":")[0] for line in verdicts] == ["FAILS    sandbox", "PASS     api_x"]
    assert host.output.count("sandbox: on: limits,landlock; off: uid,dumps,seccomp\n") == 2


@pytest.mark.parametrize(
    ("program", "body", "message"),
    [
        ("programs/occupant", "echo cudaErrorNoDevice", "no kernel runs natively"),
        ("bin/vgpud", "echo 'vgpud: no luck'; exit 1", "cannot start its nvidia backend"),
        ("../path/ldd", "echo 'libc.so.6: version GLIBC_2.38 not found'", "glibc is too old"),
    ],
)
def test_a_host_that_cannot_be_checked_is_told_why(host, program, body, message):
    host.program(program, body)
    assert host.run() == (2, [])
    assert message in host.errors


@pytest.mark.parametrize("options", ["--timeout", "--timeout soon", "--bench-seconds -1", "nope"])
def test_a_bad_option_is_refused(host, options):
    assert host.run(*options.split()) == (2, [])
    assert options.split()[0] in host.errors


def test_the_driver_is_found_where_containers_get_it_and_a_missing_one_is_named(host):
    if any(Path("/usr").glob("lib/*-linux-gnu/libcuda.so.1")):
        pytest.skip("this machine has NVIDIA's driver, which the script would find")
    assert host.run(LD_LIBRARY_PATH="") == (2, [])
    assert "NVIDIA's driver" in host.errors
    shutil.copytree(host.home / "driver", host.home / "local/nvidia/lib64")
    assert host.run(LD_LIBRARY_PATH="")[0] == 0
    assert "driver:  /usr/local/nvidia/lib64/libcuda.so.1\n" in host.output


@pytest.mark.parametrize(
    ("prefix", "variable", "value"),
    [
        (".local", "", ""),
        (".venv", "", ""),
        ("miniconda3/envs/torch", "", ""),
        ("a/b/c d", "VIRTUAL_ENV", "{}"),
        ("a/b/c", "CONDA_PREFIX", "{}"),
        ("a/b/c", "PYTHONPATH", "{}/lib/python3.12/site-packages"),
        ("a/b/c", "PATH", "{}/bin:{home}/path:" + os.defpath),
    ],
)
def test_cublas_is_found_in_pips_folders_and_13_before_12(host, prefix, variable, value):
    packages = host.home / prefix / "lib/python3.12/site-packages/nvidia"
    environment = {variable: value.format(host.home / prefix, home=host.home)} if variable else {}
    for name in ("cublas/lib/libcublas.so.12", "cu13/lib/libcublas.so.13"):
        (packages / name).parent.mkdir(parents=True)
        (packages / name).touch()
        host.run(**environment)
        assert f"cuBLAS:  {packages / name}\n" in host.output
