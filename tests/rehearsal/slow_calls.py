"""Many more seeds than test_calls.py has, and the inputs that its sequences leave out."""

import re

import pytest

from tools import random_calls, rehearsal

SEEDS_A_RUN = 10
# The families whose calls lead up to a topic that an even mix seldom reaches.
LEADS_TO = {"updates-of-built-graphs": "graph", "work-across-contexts": "context"}


@pytest.mark.parametrize("first", range(10, 90, SEEDS_A_RUN))
def test_random_calls_agree(first):
    faults = random_calls.faults(first, first + SEEDS_A_RUN - 1)
    assert not faults, "\n\n".join(faults)


@pytest.mark.parametrize("topic", random_calls.known_topics())
def test_a_known_difference_still_differs(topic):
    favour = ["--favour", LEADS_TO[topic]] if topic in LEADS_TO else []
    for seed in range(1, 21):
        words = random_calls.command(seed, seed, "--seek", topic, *favour)
        native, remote = random_calls.natively(words), rehearsal.run(words, native=False)
        if difference := random_calls.first_difference(native.stdout, remote.stdout):
            until_then = native.stdout.partition(difference.native)[0] + difference.native
            assert f"#{topic}" in until_then, random_calls.explain(difference, "too early", words)
            return
        if rehearsal.launch_differences(native, remote):
            assert f"#{topic}" in native.stdout
            return
    pytest.fail(f"calls/{topic} no longer differs. Take it off known_differences.txt.")


def test_what_crashes_nvidias_libraries_gets_an_error():
    """One process each. An input that stops crashing belongs in the ordinary sequences."""
    survey = random_calls.on_software_device(random_calls.command(1, 40, "--reckless"))
    topics = sorted(set(re.findall(r"#(crash-\w+)", survey.stdout)))
    assert topics
    for topic in topics:
        words = random_calls.command(1, 4, "--seek", topic, "--steps", "200")
        native, remote = random_calls.natively(words), random_calls.on_software_device(words)
        fatal = native.stdout.splitlines()[-1]
        assert native.status and fatal.endswith(f"#{topic}"), f"{topic} crashes no more"
        assert remote.status == 0
        assert re.search(rf"^{re.escape(fatal)} = [1-9]", remote.stdout, re.MULTILINE)
