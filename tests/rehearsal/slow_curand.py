"""Every generator and ordering of cuRAND, for longer than test_curand.py has."""

import pytest

from tests.rehearsal.curand_numbers import assert_same_numbers


@pytest.mark.parametrize(
    ("steps", "cases"),
    [
        (200, "xorwow:default,seeded,legacy,best mtgp32:default,legacy,best philox:default,legacy"),
        (200, "sobol32 scrambled32 sobol64 scrambled64"),
        (40, "mrg32k3a:default,legacy"),
        # Far enough for each stretch to need its second state.
        (250, "mt19937:default"),
    ],
)
def test_the_numbers_are_nvidias(tmp_path, steps, cases):
    assert_same_numbers(tmp_path, 2, steps, *cases.split())
