"""Plays seeded calls on cuRAND generators, and pickles what each gave. A plain CUDA program.

usage: curand_player.py host|device OUTPUT SEED STEPS TYPE[:ORDERING,...]...
"""

import ctypes
import hashlib
import pickle
import random
import sys
from ctypes import byref, c_double, c_float, c_uint64, c_void_p
from pathlib import Path

import numpy

TYPES = {
    **{"xorwow": 101, "mrg32k3a": 121, "mtgp32": 141, "mt19937": 142, "philox": 161},
    **{"sobol32": 201, "scrambled32": 202, "sobol64": 203, "scrambled64": 204},
}
ORDERINGS = {"best": 100, "default": 101, "seeded": 102, "legacy": 103, "quasi": 201}
DISTRIBUTIONS = {
    **{"": "u4", "LongLong": "u8", "Uniform": "f4", "UniformDouble": "f8", "Poisson": "u4"},
    **{"Normal": "f4", "NormalDouble": "f8", "LogNormal": "f4", "LogNormalDouble": "f8"},
}
# Either side of each change of method.
LAMBDAS = [1e-9, 1, 1.9, 2, 9.9, 10, 31.9, 32, 1999.9, 2000, 8000, 8000.1, 400000, 0, 400001]
LARGEST_COUNT = 600_000
GUARD = 16

curand = ctypes.CDLL("libcurand.so.10")


class Host:
    create = "curandCreateGeneratorHost"

    def receive(self, values, generate):
        return generate(c_void_p(values.ctypes.data))


class Device:
    create = "curandCreateGenerator"

    def __init__(self):
        self.runtime, self.room = ctypes.CDLL("libcudart.so.13"), c_void_p()
        assert not self.runtime.cudaMalloc(byref(self.room), c_uint64(8 * (LARGEST_COUNT + GUARD)))

    def receive(self, values, generate):
        size = c_uint64(values.nbytes)
        assert not self.runtime.cudaMemset(self.room, 0, size)
        status = generate(self.room)
        assert not self.runtime.cudaMemcpy(c_void_p(values.ctypes.data), self.room, size, 2)
        return status


def generate(draw, place, generator, dimensions):
    name = draw.choice([*DISTRIBUTIONS, "Poisson"])
    count = draw.randrange(draw.choice([4, 4, 12, 12, 300, 300, 10_000, 10_000, LARGEST_COUNT]))
    if draw.random() < 0.9:
        count -= count % (2 if "Normal" in name and dimensions == 1 else dimensions)
    real = c_double if "Double" in name else c_float
    rest = [real(draw.uniform(-1, 1)), real(draw.uniform(0, 2))] if "Normal" in name else []
    if name == "Poisson":
        rest = [c_double(draw.choice([*LAMBDAS, *(2 ** draw.uniform(-4, 14) for _ in range(9))]))]
    values = numpy.zeros(count + GUARD, DISTRIBUTIONS[name])
    function = curand[f"curandGenerate{name}"]
    status = place.receive(
        values, lambda output: function(generator, output, c_uint64(count), *rest)
    )
    return f"Generate{name}({count}, {[each.value for each in rest]})", status, values


def play(draw, place, type_name, orderings, steps):
    generator, dimensions = c_void_p(), 1
    assert not curand[place.create](byref(generator), TYPES[type_name])
    for step in range(steps):
        large = draw.getrandbits(draw.choice([3, 20, 33, 64]))
        large = draw.choice([large, large, 0, 2**32 - 1 - large % 9])
        # NVIDIA's host generator of this type drops the high half of its offset.
        large %= 2**31 if type_name == "scrambled64" else 2**64
        options = {
            "SetGeneratorOrdering": [ORDERINGS[draw.choice(orderings)]],
            "SetPseudoRandomGeneratorSeed": [large],
            "SetGeneratorOffset": [large],
            "SetQuasiRandomGeneratorDimensions": [draw.choice([0, 1, 2, 3, 77, 20000, 20001])],
            "GenerateSeeds": [],
        }
        name = draw.choice(list(options)) if step > 1 else list(options)[step]
        # NVIDIA's MT19937 takes many seconds to start again.
        if step > 1 and (draw.random() < 0.7 or type_name == "mt19937"):
            yield generate(draw, place, generator, dimensions)
            continue
        status = curand[f"curand{name}"](generator, *map(c_uint64, options[name]))
        if "Dimensions" in name and not status:
            [dimensions] = options[name]
        yield f"{name}({options[name]})", status, numpy.zeros(0)
    assert not curand.curandDestroyGenerator(generator)


def tables():
    for name, size, *arguments in [
        *(("DirectionVectors32", 32 * 4, each) for each in (101, 102)),
        *(("DirectionVectors64", 64 * 8, each) for each in (103, 104)),
        ("ScrambleConstants32", 4),
        ("ScrambleConstants64", 8),
    ]:
        table = c_void_p()
        status = curand[f"curandGet{name}"](byref(table), *arguments)
        digest = hashlib.sha256(ctypes.string_at(table, 20000 * size)).digest()
        yield f"{name}({arguments})", status, numpy.frombuffer(digest, "u4")


def main(where, output, seed, steps, *cases):
    place = Host() if where == "host" else Device()
    results = {"tables": list(tables())}
    for case in cases:
        type_name, _, orderings = case.partition(":")
        draw = random.Random(f"{seed} {case}")
        results[case] = list(
            play(draw, place, type_name, (orderings or "quasi").split(","), int(steps))
        )
    Path(output).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
