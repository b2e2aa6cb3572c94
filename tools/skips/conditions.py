"""What a machine may lack. None of these asks vgpu, so a fault in it cannot excuse a skip."""

import ctypes
import os
import platform
import shutil
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

from tools import conda


def fails(command: str) -> bool:
    return subprocess.run(command.split(), capture_output=True).returncode != 0


def no_ipv6() -> bool:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return True
    return False


def no_landlock() -> bool:
    create_ruleset, ask_version = 444, 1
    return int(ctypes.CDLL(None).syscall(create_ruleset, None, 0, ask_version)) < 1


def nvidia_driver() -> bool:
    return Path("/dev/nvidiactl").exists() or any(Path("/usr").glob("lib/*-linux-gnu/libcuda.so.1"))


CONDITIONS: dict[str, Callable[[], bool]] = {
    "not root": lambda: os.geteuid() != 0 or fails("unshare --mount --net true"),
    "no user namespaces": lambda: fails(
        "unshare --map-root-user --net --pid --fork --mount-proc true"
    ),
    "no Landlock": no_landlock,
    "no IPv6": no_ipv6,
    "no PCI bus": lambda: not Path("/sys/bus/pci").is_dir(),
    "no conda": lambda: not any(map(shutil.which, conda.CLIENTS)),
    "no dpkg": lambda: not shutil.which("dpkg"),
    "no systemd": lambda: not shutil.which("systemd-analyze"),
    "glibc after 2.37": lambda: platform.libc_ver() > ("glibc", "2.37"),
    "NVIDIA's driver": nvidia_driver,
    "rehearsal": lambda: "REHEARSAL" in os.environ,
}
