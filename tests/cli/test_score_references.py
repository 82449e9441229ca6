"""Person measures and the checks against independent programs."""

import numpy as np
import pytest

from tests.support import assert_close, dataset, rasch, read_table, reference, shared


@pytest.fixture(params=["mixed", "students"])
def name(request, here):
    assert rasch("fit-pairwise", *dataset(request.param), "-o", "fit.csv").code == 0
    return request.param


def test_wle(name):
    scores = rasch("score", dataset(name)[0], "--params", "fit.csv", "--long").table
    tolerances = {"n_items": 0, "raw": 0, "theta": 1e-5, "se": 1e-5}
    assert list(scores)[:7] == ["id", "dimension", *tolerances, "extreme"]
    expected = reference(f"{name}_scores").query("n_items > 0")
    assert_close(scores, expected, tolerances, on=["id", "dimension"])
    assert scores.theta.notna().sum() == len(expected)


def test_item_fit_and_reliability(name):
    check = rasch("check", dataset(name)[0], "--params", "fit.csv", "--reliability", "r.csv")
    expected = reference(f"{name}_item_fit")
    tolerances = dict.fromkeys(["infit", "outfit", "fit_residual"], 1e-3)
    assert_close(check.table, expected, tolerances, on="item")
    expected = expected.drop_duplicates("dimension").rename(columns={"psi": "reliability"})
    assert_close(read_table("r.csv"), expected, {"reliability": 1e-3}, on="dimension")


@pytest.mark.parametrize("scale", ["msq", "neuroticism"])
def test_a_whole_validation(scale, here):
    data = shared(f"data/{scale}.csv")
    tables = "--summary", "s.csv", "--persons", "p.csv"
    items = rasch("fit-pairwise", data).then("check", data, "--params", "-", *tables).table
    expected = reference(f"{scale}_diagnostics")
    items["loading"] *= np.sign(items.loading @ expected.loading)
    assert_close(items, expected, {"loading": 5e-3, "chisq": 5e-3, "df": 0}, on="item")

    names = ["chisq", "df", "eigenvalue", "t_test_share", "alpha"]
    summary = read_table("s.csv")[names]
    np.testing.assert_allclose(summary, reference(f"{scale}_summary")[names], rtol=0, atol=5e-3)

    persons, tolerances = (
        read_table("p.csv"),
        dict.fromkeys(["infit", "outfit", "fit_residual"], 1e-3),
    )
    assert_close(persons, reference(f"{scale}_person_fit"), tolerances, on="id")
    assert persons.infit.count() == len(reference(f"{scale}_person_fit"))

    rating = rasch("fit-pairwise", data, "--model", "rsm").then("check", data, "--params", "-")
    np.testing.assert_allclose(rating.table.fit_residual, expected.fit_residual_rsm, atol=5e-3)


def test_msq_is_two_traits(here):
    data = shared("data/msq.csv")
    fit = rasch("fit-pairwise", data)
    fit.then("check", data, "--params", "-", "--strict", "-o", "c.csv").refused(
        5, "multidimensional"
    )
    table = fit.then("check", data, "--params", "-").table
    second = set(table.item[table.flag.str.contains("multidimensional", na=False)])
    assert {"calm", "relaxed", "at.ease"} <= second <= set(table.item[6:])


def test_n1_depends_on_n2_and_n5_differs_by_gender(here):
    tables = "--dependence", "pairs.csv", "--dif-table", "dif.csv", "--dif", "gender"
    fit = rasch("fit-pairwise", *dataset("bfi"), "--select", "N*")
    assert fit.then("check", dataset("bfi")[0], "--params", "-", *tables).code == 0
    pairs, dif = (read_table(name).dropna(subset="flag") for name in ("pairs.csv", "dif.csv"))
    assert pairs[["item", "other_item"]].values.tolist() == [["N1", "N2"]]
    assert dif.item.tolist() == ["N5", "N5"] and 0.2 < dif.effect.iloc[1] < 0.3
    said = rasch("report", "dif.csv").out.decode()
    assert "Fairness by gender" in said and "in 1 item: N5" in said and "split_by" in said
