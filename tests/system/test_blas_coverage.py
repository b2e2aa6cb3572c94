"""The API tests make every call that vgpu's cuBLAS carries, so each one's numbers are checked."""

import os
import re
import subprocess

from tools import vgpu
from tools.project import ROOT, build_dir


def carried():
    page = (ROOT / "docs/functions.md").read_text()
    return set(re.findall(r"`(\w+)`", page.split("\n## libcublas.so.13\n")[1].split("\n## ")[0]))


def test_every_carried_function_is_called_with_success(tmp_path):
    trace = tmp_path / "trace"
    for source in (ROOT / "tests/api").glob("blas*.c"):
        command = [*vgpu.run_with(backend="software"), build_dir() / f"tests/api/api_{source.stem}"]
        environment = os.environ | {"VGPU_TRACE": str(trace)}
        subprocess.run(command, env=environment, capture_output=True, check=True, timeout=120)
    failed = r"CUBLAS_STATUS_(?!SUCCESS)"
    called = set(re.findall(rf" (cublas\w+)\(.*\) = (?!{failed})", trace.read_text()))
    assert "cublasSgemm_v2" in carried()
    # These only give a handle that every other call of cuBLASXt refuses.
    assert carried() - called == {"cublasXtCreate", "cublasXtDestroy"}
