"""How time and memory grow with the input, on simulated data."""

from math import inf

from tests.benchmarks import inputs
from tests.benchmarks.harness import header, row, timed, verdict

READERS = [
    "codebook {}",
    "fit-pairwise {} --items like_items.csv",
    "fit-components {} --items like_items.csv",
    "fit-marginal {} --items like_items.csv",
    "score {} --params like_fit.csv",
    "score {} --params like_fit.csv --plausible 5",
    "check {} --params like_fit.csv",
    "evaluate like_fit.csv --responses {}",
]


def growth():
    inputs.like_survey("once", 59_429, ["csv"])
    inputs.like_survey("tenfold", 594_290, ["csv"])
    header("command", "59,429 persons, s", "594,290 persons, s", "ratio", "target")
    for command in READERS:
        small, large = timed(
            *(f"rasch {command.format(f)}" for f in ("once.csv", "tenfold.csv")), runs=3
        )
        label, ratio = (
            command.split()[0] + " --plausible 5" * ("plausible" in command),
            large.seconds / small.seconds,
        )
        cells = f"{small.seconds:.2f}", f"{large.seconds:.2f}", f"{ratio:.1f}"
        row(f"`{label}`", *cells, verdict(label, "11", ratio <= 11))


def _within(label, command, seconds, megabytes):
    [ours] = timed(command, runs=1)
    bounds = [f"{seconds} s"] * bool(seconds) + [f"{megabytes:,} MB"] * bool(megabytes)
    met = ours.megabytes < (megabytes or inf) and ours.seconds < (seconds or inf)
    row(
        label,
        f"{ours.seconds:.1f}",
        f"{ours.megabytes:.0f}",
        verdict(label, ", ".join(bounds), met),
    )


def large():
    inputs.like_survey("five_million", 5_000_000, ["csv", "parquet"])
    inputs.bank()
    header("command", "s", "MB", "target")
    for suffix in ("parquet", "csv"):
        for command, options in (
            (f"fit-pairwise five_million.{suffix}", "--items like_items.csv"),
            (f"score five_million.{suffix}", f"--params like_fit.csv -o scores.{suffix}"),
        ):
            _within(f"`{command}`", f"rasch {command} {options}", 0, 1500)
    for command in ("fit-pairwise bank.csv", "fit-marginal bank.csv"):
        _within(f"`{command}`", f"rasch {command}", 60, 2000)


def cycle():
    inputs.cycle()
    header("from answers to `describe`", "s", "MB", "target")
    data = f"cycle.parquet --items cycle_items.csv {inputs.FAY_DESIGN} -o cycle_fit.csv"
    rest = """
        rasch score cycle.parquet --params cycle_fit.csv --plausible 10 \
            --regress 'country,x*' -o pv.parquet &&
        rasch describe pv.parquet --by country --percentiles 10,50,90"""
    for fit in ("fit-pairwise", "fit-marginal --regress country"):
        _within(f"by `{fit}`", f"rasch {fit} {data} && {rest}", 300, 4000)


def edges():
    inputs.edges()
    header("work", "s", "MB", "target")
    groups = "many_groups.csv --params many_groups_fit.csv --plausible 5 --regress district"
    for label, *case in (
        (
            "`score --regress`, 400 groups, 200,000 persons",
            f"rasch score {groups} -o pv.parquet",
            0,
            1000,
        ),
        (
            "`fit-components`, 5,000 × 50 items of 101 points",
            "rasch fit-components sliders.csv",
            20,
            1000,
        ),
        (
            "`fit-marginal`, 50 dimensions, 2,000 persons",
            "rasch fit-marginal fifty.csv --items fifty_items.csv",
            30,
            0,
        ),
        (
            "`trend`, 2 × 100 plausible values, 200,000 persons",
            "rasch trend hundred.parquet",
            0,
            500,
        ),
        ("refusing a gzipped gigabyte of empty lines", "! rasch fit-pairwise empty.csv.gz", 2, 0),
    ):
        _within(label, *case)


def cores():
    inputs.like_survey("tenfold", 594_290, ["csv"])
    inputs.like_survey("once", 59_429, ["csv"])
    header("command", "alone, s", "one thread, s", "two in turn, s", "two at once, s", "target")
    for name, file in (("fit-pairwise", "tenfold.csv"), ("fit-marginal", "once.csv")):
        one = f"rasch {name} {file} --items like_items.csv"
        found = timed(
            one, f"OMP_NUM_THREADS=1 {one}", f"{one}; {one}", f"{one} & {one}; wait", runs=3
        )
        met = found[3].seconds <= found[2].seconds
        row(
            f"`{name} {file}`",
            *(f"{t.seconds:.2f}" for t in found),
            verdict(name, "no slower at once", met),
        )


def varied():
    inputs.varied()
    header("input", "`fit-pairwise`, s", "`fit-marginal`, s", "`score`, s", "`check`, s")
    for label, (file, items, design) in {
        "300 persons × 12 items": ("small", "small", ""),
        "20,000 × 400 binary items": ("long_test", "long_test", ""),
        "20,000 × 30 eleven-point items": ("eleven", "eleven", ""),
        "5,000 × 60 items in 12 dimensions": ("twelve", "twelve", ""),
        "50,000 × 32": ("wide", "wide", ""),
        "the same, every cell quoted": ("quoted", "wide", ""),
        "the same, in long form": ("rows", "wide", ""),
        "the same, with weights and schools": ("wide", "wide", "--weight weight --cluster school"),
    }.items():
        fits = [
            f"rasch fit-{e} {file}.csv --items {items}_items.csv {design} -o fit.csv"
            for e in ("pairwise", "marginal")
        ]
        others = [f"rasch {name} {file}.csv --params fit.csv" for name in ("score", "check")]
        row(label, *(f"{t.seconds:.2f}" for t in timed(*fits, *others, runs=3)))
