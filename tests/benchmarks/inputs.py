"""Benchmark inputs, made once in .bench. All but the copies of ../shared are simulated."""

import csv
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from rasch_cli.core.simulation import draw_item
from tests.benchmarks.harness import WORK
from tests.essays import essays
from tests.support import (
    SHARED,
    draw_theta,
    frame_of,
    instrument_of,
    shell,
    simulated,
    write_codebook,
)

SURVEY_VARIANCES = [7.90, 13.58, 8.12, 9.49, 5.89]
FAY_DESIGN = "--weight weight --cluster school --replicates 'fay*' --fay 0.5"


def run(script):
    result = shell(script, WORK)
    assert result.code == 0, result.err


def once(name):
    """Run the decorated function only if its file is absent."""
    return lambda make: lambda: (WORK / name).exists() or make()


@once("bfi_fit.csv")
def real():
    for path in (SHARED / "data").glob("*"):
        (WORK / path.name).write_bytes(path.read_bytes())
    pd.read_parquet(WORK / "survey.parquet").to_csv(WORK / "survey.csv", index=False)
    items = pd.read_csv(WORK / "bfi_items.csv")
    scores = pd.read_csv(WORK / "bfi.csv")[items.item] - 1
    scores[items.item[items.reverse == "yes"]] = 5 - scores[items.item[items.reverse == "yes"]]
    scores.to_csv(WORK / "bfi_scored.csv", index=False)
    run("""
        rasch fit-pairwise survey.csv -o survey_pooled.csv
        rasch fit-pairwise survey.csv --items survey_items.csv -o survey_fit.csv
        rasch fit-pairwise bfi.csv --items bfi_items.csv -o bfi_fit.csv
    """)


def like_survey(name, persons, formats):
    """38 six-category items in five dimensions, with the survey's variances and missing share."""
    instrument, rng = instrument_of(*([5] * n for n in (4, 5, 10, 10, 9))), np.random.default_rng(1)
    steps = pd.DataFrame({"item": np.repeat(instrument.names, 5), "step": [1, 2, 3, 4, 5] * 38})
    steps["dimension"] = steps.item.str[0]
    steps["xi"] = 2.3 * (steps.step - 3) + np.repeat(rng.normal(0, 0.5, 38), 5)
    steps.to_csv(WORK / "like_fit.csv", index=False)
    write_codebook(instrument, WORK / "like_items.csv")
    latent = {"dimension": list("abcde"), "variance": SURVEY_VARIANCES}
    pd.DataFrame(
        latent | {f"cor_{d}": 0.85 + 0.15 * row for d, row in zip("abcde", np.eye(5))}
    ).to_csv(WORK / "like.csv", index=False)
    for file in (f"{name}.{suffix}" for suffix in formats):
        options = f"--population like.csv --persons {persons} --missing-rate 0.3"
        run(f"test -e {file} || rasch simulate like_fit.csv {options} -o {file}")


@once("bank.csv")
def bank(persons=200_000, items=2000, answers=40):
    rng = np.random.default_rng(2)
    # One item from each of 40 interleaved runs, so that nobody meets an item twice.
    chosen = rng.integers(items // answers, size=(persons, answers)) + np.arange(
        0, items, items // answers
    )
    chosen = (chosen + rng.integers(items, size=(persons, 1))) % items
    logits = rng.normal(0, 1.2, (persons, 1)) - rng.normal(0, 1, items)[chosen]
    table = {
        "id": np.repeat(np.arange(persons), answers),
        "item": pa.DictionaryArray.from_arrays(chosen.ravel(), [f"q{i}" for i in range(items)]),
        "resp": draw_item(np.zeros(1), logits.ravel(), rng),
    }
    arrow_csv.write_csv(pa.table(table), WORK / "bank.csv")


def _study(name, seed, persons, *dimensions):
    rng, instrument = np.random.default_rng(seed), instrument_of(*dimensions)
    theta, school = draw_theta(rng, persons, [1.3] * len(dimensions), schools=persons // 25)
    spacing = (instrument.layout.step_number - 1) - (instrument.layout.m - 1)[
        instrument.layout.item_of_step
    ] / 2
    xi = (
        0.4 * spacing
        + rng.normal(0, 0.6, instrument.layout.n_items)[instrument.layout.item_of_step]
    )
    responses = simulated(instrument, xi, theta, rng, 0.1)
    write_codebook(instrument, WORK / f"{name}_items.csv")
    frame = frame_of(responses, school=school, weight=rng.uniform(0.5, 2, persons))
    frame.to_csv(WORK / f"{name}.csv", index=False)
    return frame


@once("rows.csv")
def varied():
    _study("small", 3, 300, [3] * 6, [3] * 6)
    _study("long_test", 4, 20_000, [1] * 200, [1] * 200)
    _study("eleven", 5, 20_000, *[[10] * 10] * 3)
    _study("twelve", 6, 5000, *[[3] * 5] * 12)
    frame = _study("wide", 7, 50_000, *[[4] * 8] * 4)
    frame.to_csv(WORK / "quoted.csv", index=False, quoting=csv.QUOTE_ALL)
    rows = frame.drop(columns=["school", "weight"]).melt("id", var_name="item", value_name="resp")
    rows.dropna().to_csv(WORK / "rows.csv", index=False)


def _fay_replicates(rng, school, weight):
    """80 half-samples, from Paley's Hadamard matrix, of schools paired in order."""
    residue = np.full(79, -1)
    residue[np.arange(79) ** 2 % 79] = 1
    signs = np.ones((80, 80))
    signs[1:, 1:] = -residue[np.subtract.outer(np.arange(79), np.arange(79))]
    half = (2 * (school % 2) - 1) * rng.choice([-1, 1], school.max() + 1)[school // 2]
    return {
        f"fay{r + 1:02}": (weight * (1 + 0.5 * half * row[school // 2 % 80])).round(5)
        for r, row in enumerate(signs)
    }


@once("pisa_fay.csv")
def pisa_with_replicates():
    frame = pd.read_parquet(SHARED / "data" / "pisa.parquet")
    school, rng = pd.factorize(frame.school)[0], np.random.default_rng(8)
    frame = pd.concat([frame, pd.DataFrame(_fay_replicates(rng, school, frame.weight))], axis=1)
    frame.to_parquet(WORK / "pisa_fay.parquet", index=False)
    frame.to_csv(WORK / "pisa_fay.csv", index=False)


@once("essays.csv")
def rated():
    essays(np.random.default_rng(9), 5000, 40).frame.to_csv(WORK / "essays.csv", index=False)


@once("cycle.parquet")
def cycle(persons=600_000, countries=80, covariates=50):
    """200 items in 13 clusters. Each of 13 booklets has 4 clusters, and schools have 30 persons."""
    rng, school = np.random.default_rng(10), np.arange(persons) // 30
    country = school * countries // (school.max() + 1)
    background = rng.normal(size=(covariates, persons)).round(3)
    shared = rng.normal(0, 0.5, countries)[country] + rng.normal(0, 0.45, school.max() + 1)[school]
    shared += rng.normal(0, 0.06, covariates) @ background
    shared += rng.normal(size=persons) * rng.uniform(0.6, 1, countries)[country]
    theta = shared + rng.normal(0, 0.35, (3, persons))
    booklet, weight = rng.integers(13, size=persons), rng.lognormal(3, 0.4, persons).round(3)
    columns = {"id": np.arange(persons), "country": np.char.add("C", country.astype(str))}
    columns |= {"school": school, "weight": weight} | _fay_replicates(rng, school, weight)
    columns |= {f"x{k + 1:02}": values for k, values in enumerate(background)}
    cluster = np.arange(200) % 13
    dimension = np.array([0] * 7 + [1] * 3 + [2] * 3)[cluster]
    for i in range(200):
        steps = rng.normal(0, 0.9) + (np.array([-0.4, 0.4]) if i % 8 == 0 else np.zeros(1))
        given = np.isin((cluster[i] - booklet) % 13, [0, 1, 3, 9])
        columns[f"q{i + 1}"] = pa.array(draw_item(steps, theta[dimension[i]], rng), mask=~given)
    names = np.array(["math", "reading", "science"])[dimension]
    codebook = pd.DataFrame({"item": list(columns)[-200:], "dimension": names})
    codebook.to_csv(WORK / "cycle_items.csv", index=False)
    parquet.write_table(pa.table(columns), WORK / "cycle.parquet")


@once("empty.csv.gz")
def edges():
    """Inputs near the stated limits."""
    frame = _study("many_groups", 11, 200_000, [3] * 10, [3] * 10)
    frame["district"] = "d" + (frame.school % 400).astype(str)
    frame.to_csv(WORK / "many_groups.csv", index=False)
    _study("fifty", 12, 2000, *[[3] * 4] * 50)
    rng = np.random.default_rng(13)
    theta, steps = rng.normal(0, 0.1, 5000), np.linspace(-0.1, 0.1, 100)
    sliders = {f"s{i}": draw_item(steps + rng.normal(0, 0.02), theta, rng) for i in range(50)}
    pd.DataFrame(sliders).rename_axis("id").to_csv(WORK / "sliders.csv")
    run("""
        rasch fit-pairwise many_groups.csv --items many_groups_items.csv -o many_groups_fit.csv
        rasch score many_groups.csv --params many_groups_fit.csv --plausible 100 -o hundred.parquet
    """)
    with gzip.open(WORK / "empty.csv.gz", "wb", compresslevel=1) as file:
        file.writelines([b"\n" * 2**20] * 1024)
