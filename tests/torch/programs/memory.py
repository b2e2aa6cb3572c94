"""Fills the GPU in pieces of 32 MiB, gives them back, and goes on."""

import json

import torch

pieces, refusal = [], None
try:
    while len(pieces) < 64:
        pieces.append(torch.full((8 << 20,), len(pieces), dtype=torch.int32, device="cuda"))
except torch.OutOfMemoryError as error:
    refusal = str(error)
report = {
    "name": "memory",
    "refusal": refusal,
    "ends": [piece[-1].item() for piece in pieces],
    "expandable": any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()),
}
pieces.clear()
torch.cuda.empty_cache()
report["free"], report["total"] = torch.cuda.mem_get_info()
report["sum"] = torch.arange(1000, device="cuda").sum().item()
print(json.dumps(report))
