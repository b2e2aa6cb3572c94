"""What vgpu says about kernels' output, beyond what CUDA does."""

import subprocess

from tools import vgpu
from tools.project import build_dir


def test_output_past_the_printf_buffer_is_not_lost_in_silence():
    # Only one of its tests prints more than its buffer holds.
    command = [*vgpu.run_with(backend="software"), build_dir() / "tests/api/api_output"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    (line,) = [line for line in result.stderr.splitlines() if "lost" in line and "vgpu:" in line]
    assert "1048576 bytes" in line and "cudaLimitPrintfFifoSize" in line
