"""`rasch check` on items with planted faults."""

import numpy as np
import pandas as pd
import pytest

from rasch_cli.core.simulation import draw_item
from tests.support import frame_of, instrument_of, rasch, read_table, simulated

INSTRUMENT = instrument_of([2] * 10)
XI = np.repeat(np.linspace(-1, 1, 10), 2) + [-0.5, 0.5] * 10


def study(persons=2500):
    """Responses that fit, in two groups a logit apart, and a way to answer item a5 otherwise."""
    rng, group = np.random.default_rng(0), np.arange(persons) % 2
    theta = rng.normal(group - 0.5, 1.3)
    frame = frame_of(simulated(INSTRUMENT, XI, theta[:, None], rng), group=group)
    return frame, theta, lambda own: frame.assign(a5=draw_item(XI[8:10], own, rng))


def check(frame, *options):
    assert rasch("fit-pairwise", "--exclude", "group", "-o", "fit.csv", stdin=frame).code == 0
    return rasch("check", "--params", "fit.csv", *options, stdin=frame)


def flags(result):
    return result.table.set_index("item").flag.dropna().to_dict()


def test_a_large_sample_that_fits_flags_nothing(here):
    frame = study(60_000)[0]
    table = check(frame, "--strict", "--dif", "group", "--dependence", "d.csv").table
    assert table.flag.isna().all()
    np.testing.assert_allclose(table.infit, table.infit_expected, atol=0.04)
    assert (table.infit_classical < 0.95).all()
    assert table.counts[0] == "|".join(map(str, frame.a1.value_counts().sort_index()))
    rest = frame.filter(regex="^a[2-9]|a10").sum(axis=1)
    assert table.item_rest[0] == pytest.approx(frame.a1.corr(rest))


def test_misfit_is_flagged_and_fails_the_gate(here):
    _, theta, answer = study()
    assert flags(check(answer(0.4 * theta))) == {"a5": "underfit"}
    assert flags(check(answer(2.5 * theta))) == {"a5": "overfit"}
    assert flags(check(answer(-theta)))["a5"] == "underfit|negative"
    check(answer(0.4 * theta), "--strict", "-o", "gate.csv").refused(5, "a5 (underfit)")
    assert not (here / "gate.csv").exists()


def test_dif_is_sized_in_logits_and_is_not_the_groups_gap(here):
    frame, theta, answer = study()
    result = check(
        answer(theta - 0.8 * frame.group.to_numpy()), "--dif", "group", "--dif-table", "d.csv"
    )
    assert flags(result) == {"a5": "dif"}
    dif = read_table("d.csv").query("group == 1").set_index("item")
    assert dif.dif["a5"] == pytest.approx(0.8, abs=0.15)
    assert dif.p_holm["a5"] < 1e-10
    assert dif.dif.drop("a5").abs().max() < 0.2
    check(frame.assign(group=1), "--dif", "group").refused(4, "two groups")


def test_dependent_items_are_paired(here):
    frame = study()[0]
    frame.loc[::2, "a5"] = frame.a6[::2]
    assert set(flags(check(frame, "--dependence", "d.csv"))) == {"a5", "a6"}
    pairs = read_table("d.csv")
    assert len(pairs) == 45
    assert pairs.dropna(subset="flag")[["item", "other_item"]].values.tolist() == [["a5", "a6"]]


def test_disordered_steps_and_unanswered_items(here):
    steps = pd.DataFrame({"item": np.repeat(INSTRUMENT.names, 2), "step": [1, 2] * 10, "xi": XI})
    steps.loc[0, "xi"] = 0
    steps.to_csv("typed.csv", index=False)
    table = rasch("check", "--params", "typed.csv", stdin=study()[0].drop(columns="a10")).table
    assert table.disordered.tolist() == [True] + [False] * 9
    assert (table.n[9], np.isnan(table.infit[9])) == (0, True)


def test_dif_follows_the_weights(here):
    """Half of one group finds a5 harder, and that half has nearly all of the group's weight."""
    frame, theta, answer = study(6000)
    affected = np.arange(6000) % 4 == 1
    frame = answer(theta - 1.0 * affected)
    assert rasch("fit-pairwise", "--exclude", "group", "-o", "fit.csv", stdin=frame).code == 0
    frame["w"] = np.where(frame.group == 0, 1, np.where(affected, 2, 0.02))
    options = "--params", "fit.csv", "--dif", "group", "--dif-table", "d.csv", "--weight", "w"
    assert rasch("check", *options, stdin=frame).code == 0
    dif = read_table("d.csv").query("group == 1").set_index("item").dif
    assert dif["a5"] == pytest.approx(1.0, abs=0.15)


def test_outfit_alone_flags_lucky_answers_to_a_hard_item(here):
    rng, instrument = np.random.default_rng(0), instrument_of([1] * 20)
    xi, theta = np.r_[np.linspace(-1.5, 1.5, 19), 2.5], rng.normal(0, 1.5, 6000)
    frame = frame_of(simulated(instrument, xi, theta[:, None], rng), group=0)
    frame.loc[(theta < -2) & (rng.random(6000) < 0.15), "a20"] = 1
    result = check(frame)
    hard = result.table.iloc[-1]
    assert hard.infit < 1.2 * hard.infit_expected and 1.5 < hard.outfit < 10
    assert flags(result) == {"a20": "underfit"}
