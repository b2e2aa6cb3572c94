"""cuRAND's generators: what they cost in memory and in round trips, and what misuse gets."""

import re

import pytest

LIBRARY = "ctypes.CDLL('libcurand.so.10')"
XORWOW, PHILOX, SOBOL = 101, 161, 201
NOT_INITIALIZED, ALLOCATION_FAILED, OUT_OF_RANGE, NOT_MULTIPLE = 101, 102, 104, 105


class Curand:
    """curand.Generate(...) gives its status. A float is passed as a double."""

    def __init__(self, guest):
        self.guest, self.room = guest, guest.new_pages(4096)

    def evaluate(self, expression):
        self.guest.send(expression)
        return self.guest.receive()

    def __getattr__(self, name):
        def call(*arguments):
            listed = ", ".join(
                f"ctypes.c_double(float('{each}'))"
                if isinstance(each, float)
                else f"c_uint64({each})"
                for each in arguments
            )
            return self.evaluate(f"{LIBRARY}.curand{name}({listed})")

        return call

    def create(self, kind, function="CreateGenerator"):
        """None if there is no memory for it."""
        status = getattr(self, function)(self.room, kind)
        assert status in (0, ALLOCATION_FAILED)
        return None if status else self.evaluate(f"c_uint64.from_address({self.room}).value")


@pytest.mark.parametrize(
    ("function", "option"),
    [("CreateGenerator", "--memory"), ("CreateGeneratorHost", "--host-memory")],
)
def test_a_generator_is_charged_before_its_first_use(host, function, option):
    host.start(option, "16M")
    guest = host.guest()
    curand = Curand(guest)
    *fitting, refused = (curand.create(PHILOX, function) for _ in range(4))
    assert all(fitting) and not refused
    assert curand.DestroyGenerator(fitting[0]) == 0
    assert curand.create(PHILOX, function)
    (line,) = guest.finish()
    assert option in line


def test_a_pools_idle_memory_gives_way_to_a_generator(host):
    host.start("--memory", "16M")
    guest = host.guest()
    guest.call("cuMemFreeAsync", guest.get("cuMemAllocAsync", 14 << 20, 0), 0)
    while guest.call("cuStreamQuery", 0):
        pass
    assert Curand(guest).create(PHILOX)
    assert guest.finish() == []


def test_a_reset_gives_a_generators_memory_back(host):
    host.start("--memory", "16M")
    guest = host.guest()
    curand = Curand(guest)
    generator = curand.create(PHILOX)
    assert guest.cuda_memory()[1] <= 12
    assert guest.call("cuDevicePrimaryCtxReset_v2", 0) is None
    assert guest.open_context() is None
    assert guest.cuda_memory() == (16, 16)
    assert curand.Generate(generator, guest.allocate(64), 1) == NOT_INITIALIZED
    assert curand.DestroyGenerator(generator) == 0


def test_only_what_waits_for_the_device_in_nvidias_library_costs_a_round_trip(host, tmp_path):
    host.start()
    guest = host.guest(VGPU_TRACE=str(tmp_path / "trace"))
    curand, output = Curand(guest), guest.allocate(4096)
    pseudo, quasi = curand.create(XORWOW), curand.create(SOBOL)
    calls = [
        ("SetStream", (pseudo, guest.get("cuStreamCreate", 0)), 0, 0),
        ("SetPseudoRandomGeneratorSeed", (pseudo, 5), 0, 0),
        ("SetGeneratorOrdering", (pseudo, 103), 0, 0),
        ("SetGeneratorOffset", (pseudo, 9), 0, 0),
        ("GenerateSeeds", (pseudo,), 0, 0),
        ("GenerateUniform", (pseudo, output, 100), 0, 0),
        ("GenerateNormalDouble", (pseudo, output, 100, 0.0, 1.0), 0, 0),
        ("GenerateNormalDouble", (pseudo, output, 99, 0.0, 1.0), NOT_MULTIPLE, 0),
        ("GeneratePoisson", (pseudo, output, 100, 4.5), 0, 0),
        ("GeneratePoisson", (pseudo, output, 100, 4.5), 0, 0),
        ("SetQuasiRandomGeneratorDimensions", (quasi, 3), 0, 0),
        ("Generate", (quasi, output, 99), 0, 0),
        ("Generate", (quasi, output, 100), NOT_MULTIPLE, 0),
        ("SetPseudoRandomGeneratorSeed", (pseudo, 6), 0, 0),
        ("Generate", (pseudo, output, 100), 0, 1),
        ("GeneratePoisson", (pseudo, output, 100, 5.5), 0, 1),
    ]
    assert guest.call("cuCtxSynchronize") is None
    for name, arguments, status, _ in calls:
        assert getattr(curand, name)(*arguments) == status, name
    assert guest.finish() == []
    trace = (tmp_path / "trace").read_text()
    counted = re.findall(r"curand(?:Set|Generate).*?(?:round_trips=(\d+).*)?$", trace, re.MULTILINE)
    assert [int(count or 0) for count in counted] == [call[-1] for call in calls]


def test_a_call_does_not_overtake_those_that_are_held_back_in_another_stream(host):
    host.start()
    guest = host.guest()
    curand, output = Curand(guest), guest.allocate(64)
    generator, more_than_a_queue_holds = curand.create(SOBOL), 4096
    assert curand.SetStream(generator, guest.held_stream()) == 0
    generate = (
        f"{LIBRARY}.curandGenerate(c_uint64({generator}), c_uint64({output + 4}), c_uint64(1))"
    )
    assert not curand.evaluate(f"any({generate} for _ in range({more_than_a_queue_holds}))")
    assert curand.SetStream(generator, guest.get("cuStreamCreate", 1)) == 0
    assert curand.Generate(generator, output, 1) == 0
    guest.release_streams()
    assert guest.call("cuCtxSynchronize") is None
    assert guest.call("cuMemcpyDtoH_v2", curand.room, output, 4) is None
    # Point 4096 has bits 11 and 12 in its Gray code.
    assert curand.evaluate(f"c_uint.from_address({curand.room}).value") == 1 << 20 | 1 << 19


def test_what_crashes_nvidias_library_gets_an_error(host):
    host.start()
    guest = host.guest()
    curand, output = Curand(guest), guest.allocate(64)
    on_host, ended = curand.create(XORWOW, "CreateGeneratorHost"), curand.create(XORWOW)
    assert curand.GeneratePoisson(ended, output, 1, float("nan")) == OUT_OF_RANGE
    assert curand.DestroyGenerator(ended) == 0
    assert curand.Generate(ended, output, 1) == NOT_INITIALIZED
    assert curand.DestroyGenerator(ended) == NOT_INITIALIZED
    assert curand.DestroyDistribution(output) == NOT_INITIALIZED
    assert curand.Generate(on_host, 0, 1) == OUT_OF_RANGE
    assert curand.Generate(on_host, curand.room, 1 << 62) == OUT_OF_RANGE
    assert curand.GetScrambleConstants32(0) == OUT_OF_RANGE
    assert curand.GetVersion(0) == OUT_OF_RANGE
    assert curand.Generate(on_host, curand.room, 1) == 0
    assert guest.finish() == []


def test_an_output_that_overruns_the_programs_memory_faults(host):
    host.start()
    guest = host.guest()
    curand = Curand(guest)
    assert curand.Generate(curand.create(XORWOW), guest.allocate(64), 1 << 30) == 0
    assert guest.call("cuCtxSynchronize") == "CUDA_ERROR_ILLEGAL_ADDRESS"
