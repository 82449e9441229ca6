"""The rows `file` and `option` of tests/data/faults/cases.csv, each with its right result."""

import csv

import numpy as np
import pandas as pd
import pytest

from tests.formats.files import same_steps
from tests.support import DATA, FAULTS, rasch, read_table

pytestmark = pytest.mark.usefixtures("here")
BASE = "--items", FAULTS / "base_items.csv"


def run(command, name, *options):
    return rasch(command, FAULTS / name, *options)


def base_fit():
    assert run("fit-pairwise", "base.csv", *BASE, "-o", "fit.csv").code == 0
    return "--params", "fit.csv"


def test_every_case_has_its_file_named_here():
    with open(FAULTS / "cases.csv", newline="") as stream:
        cases = [row for row in csv.DictReader(stream) if row["kind"] in ("file", "option")]
    files = [next(word for word in case["command"].split() if "." in word) for case in cases]
    with open(__file__) as source:
        text = source.read()
    assert len(files) == 25 and [name for name in files if f'"{name}"' not in text] == []


def test_user_missing_values_that_the_codebook_scores():
    items = "--items", FAULTS / "omitted_items.csv"
    found = run("fit-pairwise", "omitted.sav", *items)
    same_steps(found, run("fit-pairwise", "omitted.csv", *items))
    assert found.table.xi[0] == pytest.approx(-1.86, abs=0.005)
    assert run("fit-pairwise", "omitted.sav", *BASE).table.xi[0] == pytest.approx(-3.44, abs=0.005)


@pytest.mark.parametrize(
    ("name", "what"), [("error_cells.xlsx", "#REF!"), ("formulas.xlsx", "formula")]
)
def test_cells_without_a_value(name, what):
    run("fit-pairwise", name, *BASE).refused(3, "cell E2", what, "q1", "80")


def test_a_pandas_index_that_is_stored_as_a_range():
    params = base_fit()
    assert (
        run("score", "pandas_index.parquet", *params).out == run("score", "base.csv", *params).out
    )


@pytest.mark.parametrize(
    "path",
    [FAULTS / "odd_date.sav", FAULTS / "base.xpt", FAULTS / "base.feather", DATA / "base.sas7bdat"],
)
def test_other_formats_of_the_base_file(path):
    options = *BASE, "--weight", "weight", "--cluster", "school"
    expected = run("fit-pairwise", "base.csv", *options)
    same_steps(rasch("fit-pairwise", path, *options), expected)
    same_steps(rasch("fit-pairwise", *options, stdin=path.read_bytes()), expected)
    scoring = *base_fit(), "--keep", "school,group"
    assert rasch("score", path, *scoring).out == run("score", "base.csv", *scoring).out
    assert rasch("codebook", path).out == run("codebook", "base.csv").out


def test_thousands_dots():
    result = run("fit-pairwise", "thousands_dots.csv", *BASE, "--weight", "weight")
    result.refused(3, "weight", "ambiguous", "thousands")


def test_rounded_clusters():
    result = run("fit-pairwise", "rounded_clusters.csv", *BASE, "--cluster", "school")
    result.refused(3, "rounded", "line 2", "3.60008E+11")


def test_spellings_of_a_group():
    options = *base_fit(), "--dif", "group", "--dif-table", "-", "-o", "check.csv"
    found = run("check", "group_spellings.csv", *options)
    assert found.out == run("check", "base.csv", *options).out
    assert set(found.table.group) == {1, 2}


def test_na_among_codes_of_two_letters():
    scoring = *base_fit(), "--plausible", 5, "--regress", "group"

    def groups(*missing):
        scores = run("score", "na_group.csv", *scoring, *missing)
        return "warning: NA in group" in scores.err, list(
            scores.then("trend", "--by", "group").table.group
        )

    assert "--missing group=NA" in run("score", "na_group.csv", *scoring).err
    assert groups() == (True, ["CA", "NA", "TX"])
    assert groups("--missing", "group=none") == (False, ["CA", "NA", "TX"])
    assert groups("--missing", "group=NA") == (False, ["CA", "TX"])


def test_a_missing_code_in_a_covariate():
    options = "--regress", "ses", "--coefficients", "-", "-o", "fit.csv"
    found = run("fit-marginal", "covariate_code.csv", *options, "--missing", "-99")
    assert found.out == run("fit-marginal", "covariate_code_clean.csv", *options).out
    assert found.table.set_index("term").estimate.ses == pytest.approx(0.636, abs=0.001)
    assert "taken as blank in ses: -99" in found.err
    run("fit-marginal", "covariate_code.csv", *options).refused(3, "-99", "--missing ses=-99")


def test_a_rare_zero():
    scores = []
    for name in ("zero_missing.csv", "zero_missing_clean.csv"):
        assert run("codebook", name, "--accept", "-o", "items.csv").code == 0
        assert run("fit-pairwise", name, "--items", "items.csv", "-o", "fit.csv").code == 0
        scores.append(run("score", name, "--params", "fit.csv"))
        assert len(read_table("fit.csv")) == 24
    assert scores[0].out == scores[1].out
    assert np.isnan(scores[0].table.set_index("id").q_theta.p051)
    run("fit-pairwise", "zero_missing.csv").refused(3, "--missing 0", "q1", "q8")


def test_record_id():
    items = "--items", FAULTS / "unknown_id_items.csv"
    run("fit-pairwise", "unknown_id.csv", *items).refused(3, "repeated", "record_id")
    assert run("fit-pairwise", "unknown_id_clean.csv", *items, "-o", "fit.csv").code == 0
    ids = run("score", "unknown_id_clean.csv", "--params", "fit.csv").table.id
    assert list(ids) == list(pd.read_csv(FAULTS / "unknown_id_clean.csv", dtype=str).record_id)


def test_options_with_a_key():
    found = run("fit-pairwise", "options.csv", "--items", FAULTS / "options_key.csv")
    same_steps(found, run("fit-pairwise", "options_clean.csv"))


def test_half_points():
    assert run("codebook", "half_points.csv", "--accept", "-o", "items.csv").code == 0
    draft = read_table("items.csv")
    assert draft.codes[0] == "0|0.5|1|1.5" and draft.missing.isna().all()
    same_steps(
        run("fit-pairwise", "half_points.csv", "--items", "items.csv"),
        run("fit-pairwise", "half_points.csv", "--items", FAULTS / "half_points_items.csv"),
    )


def test_items_on_two_occasions():
    assert "6 items appear on two occasions" in run("codebook", "prepost.csv").err
    assert "occasions" not in run("codebook", "base.csv").err


def test_names_that_are_sentences():
    assert list(run("codebook", "sentence_names.csv").table.dimension) == ["all"] * 6


def test_anchors_as_locations_and_deviations():
    found, expected = (
        run("fit-marginal", "delta_tau_responses.csv", "--anchors", FAULTS / name)
        for name in ("delta_tau_anchors.csv", "delta_tau_anchors_clean.csv")
    )
    same_steps(found, expected)
    assert found.table.scale.equals(expected.table.scale)
    lacking = read_table(FAULTS / "delta_tau_anchors.csv").drop(columns="tau")
    rasch("thresholds", stdin=lacking).refused(3, "tau")


def test_long_data_under_other_names():
    run("fit-pairwise", "long_task.csv").refused(3, "--item-column")
    found = run("fit-pairwise", "long_task.csv", "--item-column", "task")
    same_steps(found, run("fit-pairwise", "long_task_clean.csv"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("fixed_width.con", "fixed-width text"),
        ("spaces.txt", "separator is the space"),
        ("no_header.csv", "no header row"),
        ("jsonlines.jsonl", "is JSON"),
    ],
)
@pytest.mark.parametrize("command", ["codebook", "fit-pairwise"])
def test_other_shapes_are_named(command, name, words):
    run(command, name).refused(3, words)


def test_a_conversion_table_for_some_items():
    params = FAULTS / "unequal_spread_params.csv"
    found = rasch("score", "--params", params, "--table", "--select", "q[123]").table
    three = read_table(params).query("item in ('q1', 'q2', 'q3')")
    expected = rasch("score", "--params", "-", "--table", stdin=three).table
    assert list(found.raw) == [0, 1, 2, 3] and found.theta.equals(expected.theta)
