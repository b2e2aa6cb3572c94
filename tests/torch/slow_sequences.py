"""Recurrent networks and the CTC loss go through cuDNN, and do as on the CPU and natively."""

from tests.torch.support import on_software, reports_of, round_trips, warm_steps
from tools import pytorch, rehearsal

CALLS = {"dropout": "cudnnRestoreDropout", "gru": "cudnnRNNBackwardData", "ctc": "cudnnCTCLoss("}


def test_they_give_the_cpus_numbers():
    found = {
        name: each["distance"] for name, each in on_software("sequences.py", "compare").items()
    }
    print(found)
    assert found.pop("float16 lstm") < 5e-3
    assert max(found.values()) < 1e-5


def test_they_launch_the_same_kernels_with_no_round_trip_once_warm(tmp_path):
    command = [pytorch.wheel_python(), pytorch.PROGRAMS / "sequences.py", "repeat"]
    environment = {"VGPU_TRACE": str(tmp_path / "trace")}
    runs = [
        rehearsal.run(command, native=native, environment=environment, seconds=900)
        for native in (True, False)
    ]
    for run in runs:
        assert list(reports_of(run.status, run.stdout, run.stderr)) == list(CALLS)
    print(f"{len(runs[0].launches)} launches")
    assert rehearsal.launch_differences(*runs) == []
    for name, calls in warm_steps((tmp_path / "trace").read_text(), CALLS).items():
        assert any(CALLS[name] in call for call in calls)
        assert round_trips(calls) == []
