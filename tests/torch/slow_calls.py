"""PyPI's PyTorch does the same on NVIDIA's driver through vgpu as it does natively."""

from pathlib import Path

import pytest

from tests.torch.support import WORKLOADS, reports_of, round_trips, warm_steps
from tools import pytorch, rehearsal, vgpu
from tools.project import build_dir

# The device's host has started by now, and keeps its own view of both.
HIDE_TOOLKITS = """
for folder in /usr/local/cuda*/ /opt/cuda/; do
  [ ! -d "$folder" ] || mount -t tmpfs none "$folder" || exit
done
LD_LIBRARY_PATH=$(echo "$LD_LIBRARY_PATH" | tr : '\\n' | grep -v /nvidia/cu | paste -sd :)
exec "$@"
"""


@pytest.fixture(scope="module", params=pytorch.WHEELS)
def python(request):
    return pytorch.wheel_python(request.param)


def run(python, program, *arguments, native=False, **environment):
    """The host has the same releases of NVIDIA's libraries as the wheel."""
    folders = python.parents[1].glob("lib/*/site-packages/nvidia/cu*/lib")
    environment["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
    # A kernel from PyTorch's cache would not need NVRTC.
    environment["USE_PYTORCH_KERNEL_CACHE"] = "0"
    command = ["unshare", "--mount", "sh", "-c", HIDE_TOOLKITS, "sh"]
    command += [python, pytorch.PROGRAMS / program, *arguments]
    return rehearsal.run(command, native=native, environment=environment, seconds=900)


def repeat(python, **options):
    done = run(python, "workloads.py", "repeat", **options)
    assert list(reports_of(done.status, done.stdout, done.stderr)) == [*WORKLOADS, "loaded"]
    return done


@pytest.fixture(scope="module")
def trace(python, tmp_path_factory):
    return tmp_path_factory.mktemp("calls") / "trace"


@pytest.fixture(scope="module")
def remote(python, trace):
    return repeat(python, VGPU_TRACE=str(trace))


def test_it_launches_the_same_kernels(python, remote):
    native = repeat(python, native=True)
    print(f"{len(native.launches)} launches, of {len(set(native.launches))} shapes")
    assert len(set(native.launches)) > 5 * len(WORKLOADS)
    assert rehearsal.launch_differences(native, remote) == []


@pytest.mark.parametrize(("feature", "library"), [("nccl", "libnccl"), ("profiler", "libcupti")])
def test_a_library_that_is_not_carried_is_named_and_the_program_goes_on(python, feature, library):
    done = run(python, "uncarried.py", feature)
    print(done.stdout, done.stderr)
    assert done.status == 0
    assert pytorch.reports(done.stdout)[feature]["worked"] is False
    assert any(library in line for line in vgpu.messages(done.stderr))


def test_the_guest_needs_no_toolkit(python, remote):
    files = map(Path, pytorch.reports(remote.stdout)["loaded"]["files"])
    nvidias = [file for file in files if file.name.startswith(("libcu", "libnv"))]
    homes = python.parents[1], build_dir()
    assert any("nvrtc-builtins" in file.name for file in nvidias)
    assert [file for file in nvidias if not any(map(file.is_relative_to, homes))] == []


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("linear", "cublasLtMatmul("),
        ("convolution", "cudnnBackendExecute("),
        ("batch norm", "cudnnBatchNormalizationBackward"),
        ("attention", "cudnnBackendExecute("),
        ("lstm", "cudnnRNNBackwardWeights"),
        ("fft", "cufftXtExec("),
        ("cholesky", "potrf("),
        ("sparse", "cusparseSpMM("),
        ("compiled at run time", "cuLaunchKernel("),
        ("training", "cudnnBackendExecute("),
        ("graph", "cudaGraphLaunch("),
    ],
)
def test_a_warm_step_uses_its_library_with_no_round_trip(remote, trace, name, call):
    calls = warm_steps(trace.read_text(), WORKLOADS)[name]
    assert any(call in each for each in calls)
    assert round_trips(calls) == []
