"""Tables stored by each format version open whole. These files are never regenerated."""

import numpy as np
import pandas as pd
import pytest

from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.tables.results import kind_of, read_result
from tests.support import DATA, SAMPLE, rasch, read_table

STORED = DATA / "format_1"
FORMAT_1_KINDS = {
    *("parameters", "scores", "constants", "evaluation", "check", "reliability", "dependence"),
    *("dif", "drift", "trend", "latent", "coefficients", "components", "conversion", "summary"),
}


@pytest.mark.parametrize("name", ["scale.csv", "linked.parquet"])
def test_a_parameter_table_comes_back_whole(name, here):
    read = pd.read_parquet if name.endswith("parquet") else read_table
    assert rasch("thresholds", STORED / name, "-o", name).code == 0
    stored = read(STORED / name).drop(columns="provenance")
    pd.testing.assert_frame_equal(read(name)[stored.columns], stored, rtol=1e-12)


def test_the_codebook_still_gives_the_stored_steps():
    fit = rasch(
        "fit-marginal",
        SAMPLE / "wave1.csv",
        "--items",
        STORED / "codebook.csv",
        "--weight",
        "weight",
    )
    columns = ["item", "step", "xi", "codes", "missing"]
    stored = read_table(STORED / "scale.csv")[columns]
    pd.testing.assert_frame_equal(fit.then("align").table[columns], stored, atol=1e-4)


def test_constants_latent_and_score_tables_still_fit_their_parameters():
    scale, stored = STORED / "scale.csv", read_table(STORED / "scores.csv")
    applied = rasch("align", scale, "--apply", STORED / "constants.csv").table
    assert applied.xi.equals(read_table(scale).xi)
    population = "--population", STORED / "latent.csv", "--plausible", 2
    scores = rasch(
        "score", "--params", scale, *population, stdin=read_table(SAMPLE / "wave1.csv")[:40]
    )
    kept = stored.filter(regex="theta|adjust|scale")
    pd.testing.assert_frame_equal(scores.table[kept.columns], kept, atol=1e-5)
    means = rasch("trend", STORED / "scores.csv", "--use", "wle").table["mean"]
    assert means.tolist() == pytest.approx(stored.filter(like="theta").mean().tolist())


def test_stored_plausible_values_give_their_stored_means_and_errors(monkeypatch):
    monkeypatch.chdir(STORED)
    files = "plausible1.parquet", "plausible2.parquet"
    found = rasch("trend", *files, "--cluster", "school", "--by", "group").table
    stored = read_table("trend.csv")
    pd.testing.assert_frame_equal(found[stored.columns], stored, rtol=1e-9)


def test_a_stored_design_is_inherited():
    scores = rasch("score", SAMPLE / "wave1.csv", "--params", STORED / "weighted.csv").table
    assert (scores.weighted_by[0], scores.clustered_by[0]) == ("weight", "school")


def test_every_kind_of_stored_table_opens_with_its_numbers():
    files = {
        path.name: InputFile(str(path)) for path in STORED.iterdir() if path.stem != "codebook"
    }
    kinds = {name: kind_of(file) for name, file in files.items()}
    assert set(kinds.values()) == FORMAT_1_KINDS
    for name, kind in kinds.items():
        if kind not in ("parameters", "scores", "dif", "dependence"):
            stored, rows = read_table(STORED / name), read_result(files[name], kind).rows
            columns = [
                c for c in stored.select_dtypes("number") if isinstance(rows[0].get(c), float)
            ]
            np.testing.assert_allclose(pd.DataFrame(rows)[columns].astype(float), stored[columns])
    for name in files:
        assert rasch("report", STORED / name).code == 0, name
