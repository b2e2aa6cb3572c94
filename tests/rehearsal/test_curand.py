"""A seed means the same to NVIDIA's cuRAND, through vgpu, and on the software device."""

import sys

from tests.rehearsal.curand_numbers import assert_same_numbers
from tools import rehearsal

PRELUDE = """
from ctypes import *
runtime, curand = CDLL("libcudart.so.13"), CDLL("libcurand.so.10")
output, generator, stream, made = (c_void_p() for _ in range(4))
def poisson(mean):
    return curand.curandGeneratePoisson(generator, output, c_size_t(8), c_double(mean))
assert not runtime.cudaMalloc(byref(output), c_size_t(64))
assert not curand.curandCreateGenerator(byref(generator), 101)
assert not poisson(1)
"""


def printed_through_vgpu(program):
    result = rehearsal.run([sys.executable, "-S", "-c", PRELUDE + program], native=False)
    assert result.status == 0, result.stderr
    return result.stdout.split()


def test_the_numbers_are_nvidias(tmp_path):
    """slow_curand.py has the generators that NVIDIA's library takes seconds to start."""
    pseudo = ["xorwow:default,seeded", "mrg32k3a:legacy", "mtgp32:default,legacy", "philox:best"]
    assert_same_numbers(tmp_path, 1, 30, *pseudo, "sobol32", "scrambled64")


def test_a_poisson_table_that_cannot_be_uploaded_is_refused():
    """NVIDIA's cuRAND would free it twice."""
    program = """
runtime.cudaStreamCreate(byref(stream))
curand.curandSetStream(generator, stream)
runtime.cudaStreamBeginCapture(stream, 2)
print(poisson(2), poisson(1), runtime.cudaStreamEndCapture(stream, byref(made)))
print(poisson(2), runtime.cudaDeviceSynchronize())
"""
    assert printed_through_vgpu(program) == ["102", "0", "0", "0", "0"]


def test_a_poisson_distribution_holds_no_address_of_the_workers():
    program = """
assert not curand.curandCreatePoissonDistribution(c_double(4), byref(made))
def read(address):
    words = (c_uint64 * 4)()
    assert not runtime.cudaMemcpy(words, c_void_p(address), c_size_t(32), 2)
    return words
distribution = read(made.value)
shift = read(distribution[1])
histogram = read(shift[0])
print(distribution[0], distribution[2], shift[1], histogram[1], histogram[3])
"""
    assert printed_through_vgpu(program) == ["0"] * 5
