"""The table. To add a row, put it in ROWS with a function that takes the stage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tools.bench import sharing
from tools.bench.figures import Figure, Result, Target, at_least, at_most
from tools.bench.growth import growth
from tools.bench.idle import turns_beside_idle_tenants
from tools.bench.model import model_speed
from tools.bench.stage import Stage, Way
from tools.bench.start import start_with_tenants
from tools.bench.tokens import count_round_trips
from tools.ollama.round_trips import PER_TOKEN

NULL, SOFTWARE = Way("null"), Way("software")
BASELINES = {
    "tcp-round-trip": "TCP round trip",
    "memcpy": "memcpy",
    "tls-stream": "OpenSSL stream",
}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    measure: Callable[[Stage], Result]
    target: Target | None = None
    against: str = ""
    """What the baseline is, if the result has one."""
    slow: bool = False
    """Left out by --quick."""


def timed(
    name: str, title: str, way: Way, probe: str, baseline: str, target: Target | None = None
) -> Row:
    """probe is TOPIC:MEASUREMENT in bench/, and :FIGURE too if that has another name."""
    topic, measurement, *other = probe.split(":")

    def measure(stage: Stage) -> Result:
        figures, baselines = [], []
        for _ in stage.rounds:
            figures.append(stage.measure(way, topic, measurement)[[measurement, *other][-1]])
            if baseline:
                baselines.append(stage.baseline(baseline, way.one_core))
        return Result(Figure.of_rounds(figures), Figure.of_rounds(baselines) if baseline else None)

    return Row(name, title, measure, target, BASELINES.get(baseline, ""))


def call(name: str, title: str, way: Way, probe: str, target: Target | None = None) -> Row:
    return timed(name, title, way, f"calls:{probe}", "tcp-round-trip", target)


TOKENS = [
    Row(
        f"token-{engine}-{transport}",
        f"Round trips a token, {title}, {transport}",
        partial(count_round_trips, transport=transport, engine=engine),
        at_most(PER_TOKEN[engine]),
        slow=True,
    )
    for engine, title in (("llama.cpp", "llama.cpp runner"), ("ollama", "Ollama's engine"))
    for transport in ("unix", "pci", "tls")
]

CALLS = [
    call("blocking-call", "A blocking call", NULL, "blocking-call", at_most(1 / 5)),
    call(
        "blocking-call-one-core",
        "A blocking call, all on one core",
        Way("null", one_core=True),
        "blocking-call",
        at_most(1),
    ),
    call("blocking-call-pci", "A blocking call, pci", Way("null", "pci"), "blocking-call"),
    call("blocking-call-tls", "A blocking call, tls", Way("null", "tls"), "blocking-call"),
    call("launch", "A queued launch", NULL, "launch", at_most(1 / 20)),
    call("decode-step", "The calls of a decode step", NULL, "decode-step", at_most(1)),
    timed(
        "long-sync",
        "A sync's delay behind a 10 ms kernel",
        SOFTWARE,
        "calls:long-sync",
        "",
        at_most(1),
    ),
    timed(
        "long-sync-both-ways",
        "The same, with the launch's way there",
        SOFTWARE,
        "calls:long-sync:long-sync-both-ways",
        "",
    ),
    timed(
        "long-sync-processor",
        "The program's use of a core meanwhile",
        SOFTWARE,
        "calls:long-sync:long-sync-processor",
        "",
        at_most(10),
    ),
]

ON_DEMAND = ("--ready-workers", "0")


def first_kernel(stage: Stage, ours: tuple[str, ...], theirs: tuple[str, ...]) -> Result:
    """Compares two hosts, started with these options."""
    ways = [Way("software", options=options) for options in (ours, theirs)]
    rounds = [
        [stage.measure(way, "start", "first-kernel")["first-kernel"] for way in ways]
        for _ in stage.rounds
    ]
    return Result(*map(Figure.of_rounds, zip(*rounds, strict=True)))


STARTS = [
    Row(
        "first-kernel",
        "A program's first kernel",
        partial(first_kernel, ours=(), theirs=ON_DEMAND),
        against="no ready worker",
    ),
    Row(
        "first-kernel-on-demand",
        "The same with no ready worker",
        partial(first_kernel, ours=ON_DEMAND, theirs=(*ON_DEMAND, "--sandbox-without", "all")),
        against="no sandbox either",
    ),
]

COPIES = [
    timed(
        f"{memory}-{direction}",
        f"64 MiB {memory} {direction}",
        SOFTWARE,
        f"copies:{memory}-{direction}",
        "memcpy",
        at_least(share),
    )
    for memory, share in (("pageable", 0.6), ("pinned", 0.9))
    for direction in ("upload", "download")
] + [
    timed(
        f"tls-{direction}",
        f"64 MiB {direction}, tls",
        Way("software", "tls"),
        f"copies:pageable-{direction}",
        "tls-stream",
        target,
    )
    for direction, target in (("upload", at_least(0.7)), ("download", None))
]

GROWTH = [
    Row(
        f"growth-{job}-{cost}",
        f"Ten times the {job.replace('-', ' ')}: {cost}",
        partial(growth, job=job, cost=cost),
        at_most(10),
        "a tenth",
    )
    for job in (
        "allocations",
        "pool-allocations",
        "kernels",
        "graph-nodes",
        "waiting-threads",
        "bytes",
    )
    for cost in ("time", "memory")
] + [
    timed(
        "private-memory",
        "A program's private memory",
        SOFTWARE,
        "growth:private-memory",
        "",
        at_most(16),
    ),
    Row(
        "growth-tenants",
        "Ten times the tenants: vgpud's start",
        start_with_tenants,
        at_most(10),
        "a tenth",
    ),
]

MODEL = [
    Row(
        name,
        f"Software device, 135M model in Q8_0: {title}",
        partial(model_speed, phase=phase, disabled=disabled),
        at_least(1 / 30) if phase == "decode" else None,
        "Ollama on the CPU",
        slow=True,
    )
    for name, title, phase, disabled in (
        ("model-decode", "decoding", "decode", ""),
        ("model-decode-avx2", "decoding without AVX-512", "decode", "avx512"),
        ("model-prompt", "the prompt", "prompt", ""),
    )
]

SHARING = [
    Row(
        f"sharing-{weights}-{name}",
        f"Weights {weights}: {title}",
        partial(measure, tenants=tenants),
        target,
        slow=True,
    )
    for weights, tenants in sharing.MIXES.items()
    for name, title, measure, target in (
        ("error", "the worst share's error", sharing.share_error, at_most(5)),
        ("total", "all the work, against one tenant's", sharing.total_share, at_least(90)),
    )
] + [
    Row(
        "sharing-syncing",
        "Weights 3:1, syncing after each kernel: the error",
        partial(sharing.share_error, tenants=sharing.SYNCING),
        slow=True,
    ),
    Row("sharing-light", "A light tenant's p99 wait", sharing.light_wait, at_most(2)),
    Row(
        "sharing-ceiling",
        "Work under a ceiling of 25%",
        partial(sharing.total_share, tenants=sharing.CAPPED),
    ),
    Row(
        "sharing-idle",
        "vgpud's CPU beside 500 idle tenants",
        turns_beside_idle_tenants,
        at_most(1.5),
        "none",
        slow=True,
    ),
]

ROWS = [*TOKENS, *CALLS, *STARTS, *COPIES, *GROWTH, *MODEL, *SHARING]
