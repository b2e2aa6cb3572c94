"""logits.py MODEL_FOLDER DEVICE FILE: saves the CPU's logits, or prints the GPU's distance."""

import json
import sys

import torch
from transformers import GPT2LMHeadModel

folder, device, path = sys.argv[1:]
with torch.no_grad():
    tokens = torch.tensor([[32, 7166, 4572, 460, 2648, 262, 9382, 2657]], device=device)
    logits = GPT2LMHeadModel.from_pretrained(folder).to(device)(tokens).logits
if device == "cpu":
    torch.save(logits, path)
else:
    difference = (logits.cpu() - torch.load(path)).abs().max().item()
    print(json.dumps({"name": "logits", "device": logits.device.type, "difference": difference}))
