"""Boots a guest with vgpu's build in it, runs a shell script there as root, and shows its output.

The script has vgpu and vgpud on its PATH, and can become an ordinary user with "su user -c".
"""

import argparse
import shlex
import sys
from pathlib import Path

from tools.ollama.install import find_ollama
from tools.project import build_dir, run_main
from tools.vm.images import MODULE, build_images
from tools.vm.machine import ROOT_USER, boot, console_ending


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.vm", description=__doc__)
    parser.add_argument("script")
    parser.add_argument("--qemu", default="", help='more arguments, as "vgpu config qemu" prints')
    parser.add_argument("--kernel", default="", help="kernel options, such as lockdown=integrity")
    parser.add_argument(
        "--add", action="append", default=[], type=Path, help="a file or tree for /usr/local/bin"
    )
    parser.add_argument("--module", action="store_true", help=f"build the module, as {MODULE}")
    parser.add_argument("--ollama", action="store_true", help="put Ollama on the guest's PATH")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    folder = build_dir() / "vm"
    extras = {f"/usr/local/bin/{path.name}": path for path in arguments.add}
    ollama = find_ollama(exact=False) if arguments.ollama else None
    images = build_images(folder, extras, ollama, arguments.module)
    with (
        boot(images, folder, shlex.split(arguments.qemu), arguments.kernel) as guest,
        guest.start(arguments.script, ROOT_USER) as command,
        command.log.open("rb") as output,
    ):
        ended = False
        while not ended:
            ended = command.stream.ended.wait(0.1)
            sys.stdout.buffer.write(output.read())
            sys.stdout.flush()
        if command.wait() != 0:
            print(console_ending(guest.qemu), file=sys.stderr)
        return command.wait() & 0xFF


if __name__ == "__main__":
    run_main("vm", main)
