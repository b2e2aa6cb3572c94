"""uncarried.py FEATURE: tries what needs NCCL or CUPTI, and then goes on using the GPU."""

import json
import sys

import torch
from torch import distributed, profiler


def nccl(x):
    try:
        distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
        distributed.all_reduce(x)
    except RuntimeError as error:
        assert "NCCL" in str(error)
        return False
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
    return True


def profile(x):
    with profiler.profile() as run:
        x.add_(1)
        torch.cuda.synchronize()
    return any(event.device_type == profiler.DeviceType.CUDA for event in run.events())


x = torch.ones(64, device="cuda")
worked = {"nccl": nccl, "profiler": profile}[sys.argv[1]](x)
x.mul_(2).cpu()
print(json.dumps({"name": sys.argv[1], "worked": worked}))
