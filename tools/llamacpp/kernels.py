"""Reads from vgpu's trace which kernels a program launched."""

import re
from pathlib import Path

REGISTRATION = r'__cudaRegisterFunction\(.*?host_function=(\w+),.*? name="_Z\D*(\d+)(\w+)'
LAUNCH = r"cudaLaunchKernel\w*\(.*?(?:kernel|func)=(\w+),.* = cudaSuccess"


def launched(trace: Path) -> set[str]:
    """Their plain names, without the templates' arguments."""
    text = trace.read_text()
    # A mangled name starts with the length of the plain one.
    names = {at: rest[: int(length)] for at, length, rest in re.findall(REGISTRATION, text)}
    return {names[address] for address in re.findall(LAUNCH, text)}
