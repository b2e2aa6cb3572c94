"""The device has its own address in the guest, and NVIDIA's ids only for those who ask."""

from tests.vm.support import RUN, probe

READ_IDS = "cd /sys/bus/pci/devices/0000:00:05.0 && cat vendor device class"
WITH_IDENTITY = RUN.replace(" run ", " run --pci-identity ")
OWN_IDS = ["0x1af4", "0x1110", "0x050000"]
GPU_IDS = ["0x10de", "0x2331", "0x030200"]


def test_cuda_and_nvml_report_the_guests_address(link):
    assert probe(link.guest, "address").split() == [
        "0000:00:05.0",
        "0000:00:05.0",
        "00000000:00:05.0",
        "0000:00:05.0",
    ]


def test_the_gpus_ids_are_shown_to_the_command_and_its_children_alone(link):
    script = f"{READ_IDS}; (sh -c 'id -u; {READ_IDS}'); echo waiting; read line"
    with link.guest.start(f'{WITH_IDENTITY} sh -c "{script}"') as command:
        command.wait_for("waiting\n")
        assert command.output().split() == [*GPU_IDS, "1000", *GPU_IDS, "waiting"]
        assert link.guest.run(READ_IDS).split() == OWN_IDS
        assert link.guest.run(f"{RUN} sh -c '{READ_IDS}'").split() == OWN_IDS
    assert link.guest.run(READ_IDS).split() == OWN_IDS


def test_a_command_that_sees_the_gpus_ids_still_computes(link):
    assert link.guest.run(f"{WITH_IDENTITY} probe compute </dev/null") == "connected\ncorrect\n"
