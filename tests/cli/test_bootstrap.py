"""`rasch align --bootstrap`."""

import numpy as np
import pytest

from tests.support import rasch, read_table, shell

pytestmark = pytest.mark.usefixtures("waves")


def errors(table, *options, count=12):
    arguments = "--responses", "wave1.csv", "--bootstrap", count, "--constants", "c.csv"
    result = rasch("align", *arguments, "--jobs", 1, *options, stdin=table)
    assert result.code == 0, result.err
    return read_table("c.csv"), result.err


def test_jobs_change_no_byte():
    command = "rasch align fit1.csv --responses wave1.csv --bootstrap 6 -q"
    result = shell(
        f"for n in 1 2; do {command} --jobs $n --constants c$n -o t$n; done; cmp c1 c2; cmp t1 t2"
    )
    assert (result.code, result.err) == (0, "")


def test_the_fit_s_clusters_are_resampled_without_its_provenance():
    constants, said = errors(read_table("fit1.csv").drop(columns="provenance"))
    assert "replicates of clusters" in said
    assert constants.groupby("method").wins.first().sum() == pytest.approx(1)
    lra = constants.query("method == 'lra'")
    assert (lra.r_se.iloc[0], lra.s_se.iloc[0]) == (0, 0)
    persons, said = errors(read_table("fit1.csv"), "--cluster", "none")
    assert "replicates of persons" in said
    assert lra.s_se.mean() > 1.2 * persons.query("method == 'lra'").s_se.mean()


@pytest.mark.parametrize("fit", [["fit-marginal"], ["fit-components", "--components", 2]])
def test_other_estimators_are_refitted_as_they_were(fit):
    table = rasch(*fit, "wave1.csv", "--items", "items.csv").table
    r_se = errors(table, count=4)[0].query("chosen").r_se[1:]
    assert np.all((r_se > 0.001) & (r_se < 0.1))


def test_other_responses_are_refused():
    arguments = "align", "fit1.csv", "--bootstrap", 4
    rasch(*arguments).refused(2, "--responses")
    rasch(*arguments, "--responses", "wave2.csv").refused(3, "fitted to")


def test_the_bootstrap_keeps_the_fit_s_weights():
    """With a quarter of the persons holding the weight, errors about double."""
    frame = read_table("wave1.csv")
    frame.assign(weight=np.where(frame.index % 4, 0.001, 1)).to_csv("wave1.csv", index=False)
    plain, weighted = (
        errors(rasch("fit-pairwise", "wave1.csv", "--items", "items.csv", *w).table, count=30)[0]
        .query("method == 'lra'")
        .s_se.mean()
        for w in ((), ("--weight", "weight"))
    )
    assert weighted / plain == pytest.approx(2, abs=0.5)
