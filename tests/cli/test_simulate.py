"""`rasch simulate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rasch_cli.api import simulate
from tests.cli.study import prepared_study, study  # noqa: F401
from tests.support import rasch, read_table

pytestmark = pytest.mark.usefixtures("study")
TYPED = "dimension,item,step,xi\nx,a,1,-0.5\nx,a,2,0.5\ny,b,1,0\n"


def test_a_refit_recovers_the_steps_through_the_tables_own_codes():
    responses = rasch("simulate", "scale1.csv", "--persons", 20_000, "--missing-rate", 0.2)
    assert responses.table.iloc[:, 1:].isna().to_numpy().mean() == pytest.approx(0.2, abs=0.003)
    refit = responses.then("fit-pairwise", "--items", "items.csv").table
    z = (refit.xi - read_table("fit1.csv").xi) / refit.xi_se
    assert z.abs().max() < 4 and 0.75 < z.std() < 1.25


def test_only_the_seed_changes_the_draws_and_alignment_moves_only_the_true_measures():
    plain = rasch("simulate", "fit1.csv", "--theta").table
    aligned = rasch("simulate", "scale1.csv", "--theta", "--seed", 0).table
    pd.testing.assert_frame_equal(plain.iloc[:, :-5], aligned.iloc[:, :-5])
    for row in read_table("scale1.csv").drop_duplicates("dimension").itertuples():
        true = f"{row.dimension}_true"
        np.testing.assert_allclose(aligned[true], row.r * plain[true] + row.s, atol=1e-12)
    assert (rasch("simulate", "fit1.csv", "--seed", 1).table.motor1 != plain.motor1).mean() > 0.4


def test_the_population_sets_means_variances_and_correlations():
    Path("latent.csv").write_text("dimension,mean,variance,cor_x\nY,-1,0.25,0.6\nX,2,4,\n")
    options = ("--population", "latent.csv", "--theta", "--persons", 40_000)
    true = rasch("simulate", *options, stdin=TYPED).table[["x_true", "y_true"]]
    np.testing.assert_allclose(true.mean(), [2, -1], atol=0.04)
    np.testing.assert_allclose(true.cov(), [[4, 0.6], [0.6, 0.25]], rtol=0.04)


def test_ids_run_on_and_draws_differ_across_blocks(monkeypatch):
    monkeypatch.setattr(simulate, "CELLS_PER_BLOCK", 1)
    table = rasch("simulate", "--persons", 2500, "--theta", stdin=TYPED).table
    assert table.id.tolist() == [str(k) for k in range(1, 2501)]
    assert table.x_true.is_unique
    assert (set(table.a), set(table.b)) == ({0, 1, 2}, {0, 1})


def test_labels_and_merged_codes():
    typed = "item,step,xi,codes\na,1,0,Never|Often\nb,1,0,1+2|3+4\nc,1,0,4+3|2+1\n"
    table = rasch("simulate", stdin=typed).table
    assert [set(table[name]) for name in "abc"] == [{"Never", "Often"}, {2, 3}, {2, 3}]


@pytest.mark.parametrize("option", ["--persons=0", "--missing-rate=1", "--missing-rate=nan"])
def test_impossible_options(option):
    rasch("simulate", option, stdin=TYPED).refused(2, option.partition("=")[0])


def test_a_population_must_cover_the_dimensions_and_an_item_cannot_take_a_columns_name():
    Path("latent.csv").write_text("dimension,variance\nx,1\n")
    rasch("simulate", "--population", "latent.csv", stdin=TYPED).refused(3, "no row for y")
    rasch("simulate", stdin="item,step,xi\nID,1,0").refused(3, "Rename")
    rasch("simulate", "--theta", stdin="item,step,xi\nall_true,1,0").refused(3, "all_true")
