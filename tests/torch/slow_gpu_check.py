"""gpu-check finds the host's PyTorch, and runs it both ways."""

import re

from tests.rehearsal.slow_gpu_check import check
from tests.torch.support import WORKLOADS
from tools import pytorch
from tools.gpu_check import folder
from tools.project import build_dir


def test_every_workload_runs_natively_and_through_vgpu(tmp_path):
    folder.pack(build_dir(), tmp_path / "packed")
    activated = ["env", f"VIRTUAL_ENV={pytorch.wheel_python().parents[1]}"]
    output, verdicts = check(activated, tmp_path / "packed", tmp_path / "logs", "pytorch")
    assert verdicts == {"UNJUDGED": ["pytorch"]}
    ran = re.findall(r"pytorch/(\S+): it ran both ways", output)
    assert ran == [name.replace(" ", "-") for name in WORKLOADS]
