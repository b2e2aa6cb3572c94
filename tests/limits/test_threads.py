"""A thread that is cancelled, ends or is interrupted harms no other, and nor do many that wait."""

import os

import pytest

from tests.links.rig import run
from tools import vgpu
from tools.project import build_dir

# Of glibc's cancellation points, those that a library like these might come to call.
CANCELLATION_POINTS = set(
    """accept accept4 clock_nanosleep close connect creat dprintf epoll_pwait epoll_wait
    eventfd_read eventfd_write fallocate fclose fcntl fdatasync fflush fgets fopen fprintf fputc
    fputs fread fscanf fsync fwrite getdelim getline getrandom lockf msync nanosleep open openat
    pause poll ppoll pread printf pselect pthread_cond_clockwait pthread_cond_timedwait
    pthread_cond_wait pthread_join puts pwrite read readv recv recvfrom recvmsg select sem_wait
    send sendmsg sendto sleep usleep waitpid write writev""".split()  # noqa: SIM905
)


def result_of(address, case, **variables):
    command = [*vgpu.run_with(server=address), build_dir() / "tests/many_threads", case]
    result = run(*command, env=os.environ | variables)
    assert (result.returncode, result.stderr) == (0, "")
    return int(result.stdout)


@pytest.mark.parametrize("case", ["deferred", "asynchronous", "signals"])
def test_the_other_threads_go_on(rig, host_address, case):
    rig.daemon("--listen", host_address)
    assert result_of(rig.local, case) == 32
    _, address = rig.agent({"server": host_address})
    assert result_of(address, case, VGPU_TRACE=str(rig.folder / "trace")) == 32


def test_a_cancellation_whose_signal_comes_during_a_call_leaves_no_lock_held(rig):
    rig.daemon()
    assert result_of(rig.local, "late") == 1


def test_a_host_function_that_ends_its_thread_counts_as_done(rig):
    rig.daemon()
    assert result_of(rig.local, "host-functions") == 5


def test_a_sync_wakes_none_of_five_thousand_threads_that_wait(rig, host_address):
    rig.daemon("--listen", host_address)
    address = rig.agent({"server": host_address})[1] if "pci:" in host_address else rig.local
    assert result_of(address, "crowd") < 500


@pytest.mark.parametrize("library", ["cuda", "cudart", "cublas", "nvidia-ml"])
def test_a_library_reaches_no_cancellation_point_directly(library):
    listing = run("nm", build_dir() / f"lib/vgpu/guest/lib{library}.so").stdout.splitlines()
    symbols = {line.split()[-1].partition("@")[0]: line.split()[-2] for line in listing}
    points = {
        name
        for name, kind in symbols.items()
        if kind == "U"
        and name.strip("_").removesuffix("_chk").removesuffix("_2").removesuffix("64")
        in CANCELLATION_POINTS
    }
    assert "write" in points
    assert {name for name in points if f"__wrap_{name}" not in symbols} == set()
