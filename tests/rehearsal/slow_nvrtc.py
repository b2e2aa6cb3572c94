"""cuDNN compiles its attention, so a host needs NVRTC."""

import sys

from tools import rehearsal, vgpu
from tools.project import ROOT, cache_dir


def suggest(**environment):
    command = [sys.executable, ROOT / "tests/programs/convolution.py", "attention"]
    run = rehearsal.run(command, native=False, environment=environment)
    return run.stdout.split(), [line for line in vgpu.messages(run.stderr) if "nvrtc" in line]


def test_a_host_with_nvrtc_suggests_engines():
    assert suggest() == (["True"], [])


def test_a_host_without_it_says_what_to_install(tmp_path):
    """A folder with cuDNN alone, and files that hide any other NVRTC."""
    tmp_path.chmod(0o755)
    for library in (cache_dir() / "cuda13/nvidia/cu13/lib").glob("libcudnn*"):
        (tmp_path / library.name).symlink_to(library)
    for name in ("libnvrtc.so", "libnvrtc.so.13"):
        (tmp_path / name).touch()
    statuses, [line] = suggest(LD_LIBRARY_PATH=str(tmp_path))
    assert statuses == ["3000"] and "sudo apt install cuda-nvrtc-13-0" in line
