"""Runs a command as on a host that has no CUDA toolkit, whatever this machine has."""

import os

# The mounts are in a private namespace.
HIDE = """mount --bind /dev/null /etc/ld.so.cache && mount --bind "$0" /usr/local && exec "$@" """


def bare_host(usr_local):
    """What to put before the command, which then sees that folder as /usr/local."""
    usr_local.mkdir(parents=True, exist_ok=True)
    as_root = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", "--mount", *as_root, "sh", "-c", HIDE, usr_local]
