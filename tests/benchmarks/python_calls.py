"""Every command beside its Python call, which is given DataFrames and has paid for its imports."""

import statistics
import time
import warnings

import pandas as pd

import rasch_cli
from tests.benchmarks import inputs
from tests.benchmarks.harness import WORK, header, row, timed

ITEMS = {"items": "wide_items.csv"}
CALLS = [
    ("codebook", "wide.csv", {}),
    ("fit-pairwise", "wide.csv", ITEMS),
    ("fit-components", "wide.csv", ITEMS),
    ("fit-marginal", "wide.csv", ITEMS),
    ("import", "xsi.csv", {"from": "tam"}),
    ("thresholds", "wide_fit.csv", {}),
    ("align", "wide_fit.csv", {}),
    ("link", "wide_fit.csv", {"to": "wide_fit.csv"}),
    ("rescale", "wide_fit.csv", {"multiply": 100}),
    ("evaluate", "wide_fit.csv", {}),
    ("check", "wide.csv", {"params": "wide_fit.csv"}),
    ("simulate", "wide_fit.csv", {"persons": 50_000}),
    ("score", "wide.csv", {"params": "wide_fit.csv"}),
    ("score", "wide.csv", {"params": "wide_fit.csv", "plausible": 5}),
    ("describe", "wide_scores.csv", {}),
    ("trend", "wide_scores.csv", {}),
    ("plot wright", "wide_fit.csv", {}),
    ("report", "wide_fit.csv", {}),
]


def _python_name(name):
    return name.replace("-", "_") + "_" * (name in ("import", "from"))


def _seconds(command, file, options):
    name, *kind = command.split()
    frame = pd.read_csv(WORK / file)
    given = {
        _python_name(option): pd.read_csv(WORK / value) if str(value).endswith(".csv") else value
        for option, value in options.items()
    }
    times = []
    for _ in range(4):
        start = time.perf_counter()
        result = getattr(rasch_cli, _python_name(name))(*kind, frame, **given)
        assert len(result.content if name in ("plot", "report") else result.table)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def compare():
    inputs.varied()
    inputs.run("""
        rasch fit-pairwise wide.csv --items wide_items.csv -o wide_fit.csv
        rasch score wide.csv --params wide_fit.csv --plausible 5 -o wide_scores.csv
    """)
    fit = pd.read_csv(WORK / "wide_fit.csv")
    steps = pd.DataFrame({"item": fit.item + "_Cat" + fit.step.astype(str), "xsi": fit.xi})
    steps.to_csv(WORK / "xsi.csv", index=False)
    header("50,000 × 32", "command, s", "Python call, s")
    warnings.simplefilter("ignore", rasch_cli.RaschWarning)
    for command, file, options in CALLS:
        flags = " ".join(f"--{option} {value}" for option, value in options.items())
        [whole] = timed(f"rasch {command} {file} {flags}", runs=3)
        label = command + " --plausible 5" * ("plausible" in options)
        row(f"`{label}`", f"{whole.seconds:.2f}", f"{_seconds(command, file, options):.2f}")
