"""What a library of the software device lacks is refused with one line. NVIDIA's gets none."""

from tests.discovery.support import ON_SOFTWARE, library, play_nvidias
from tests.quota.test_cufft import C2C, NOT_SUPPORTED, Cufft
from tests.quota.test_cusolver import Cusolver

SOLVER_NOT_SUPPORTED = 9


def estimate_too_long_an_axis(guest):
    cufft = Cufft(guest)
    return cufft.Estimate1d(1 << 23, C2C, 1, cufft.room)


def test_a_job_and_a_queued_call_each_say_their_own_reason_once(host):
    host.start()
    guest = host.guest()
    solver, matrix = Cusolver(guest), guest.allocate(4096)
    for _ in range(2):
        assert estimate_too_long_an_axis(guest) == NOT_SUPPORTED
        assert solver.Ssytrf(0, 1, matrix, 1, 0, matrix, 99, matrix) == SOLVER_NOT_SUPPORTED
    # NVIDIA's takes no wide matrix either, so there is nothing to say.
    assert solver.Sgebrd(1, 2, matrix, 1, *[matrix] * 5, 99, matrix) == SOLVER_NOT_SUPPORTED
    fft, ldl = guest.finish()
    assert "cuFFT has no transform of more than 2^22 points" in fft
    assert "cuSOLVER lacks the form without pivots for sytrf" in ldl
    assert all(line.endswith(". Use a host with a GPU.") for line in (fft, ldl))


def test_what_nvidias_library_leaves_in_the_drivers_log_is_not_printed(host, tmp_path):
    play_nvidias(tmp_path)
    library(tmp_path / "libcufft.so.12", "", *ON_SOFTWARE)
    host.start(daemon=["--backend", "nvidia"], LD_LIBRARY_PATH=tmp_path)
    guest = host.guest()
    assert estimate_too_long_an_axis(guest) == NOT_SUPPORTED
    assert guest.finish() == []
