"""Raters, split items and testlets: whether each remedy removes the bias that it is for."""

import warnings

import numpy as np
import pandas as pd

import rasch_cli
from rasch_cli.core.simulation import draw_item
from tests.essays import essays, panel
from tests.validation.harness import claim, covered, print_table, replicate

RUNS = 200
PANELS = {
    "assigned at random": {},
    "each with a class of their own, sd 0.7": {"streamed": 0.7},
    "an impression of sd 0.4 on each essay": {"halo": 0.4},
}


def _quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **options)


def _raters_once(rng, estimator, design):
    data = essays(rng, 2000, 40, **PANELS[design])
    fit = _quietly(getattr(rasch_cli, f"fit_{estimator}"), data.frame, facet="rater")
    found = fit.facet_table.set_index("level")
    met = data.severity[data.frame.rater].to_numpy().reshape(-1, 2).mean(axis=1)
    adjusted = _quietly(rasch_cli.score, data.frame, params=fit).table.all_theta
    apart = data.frame.drop(columns=["id", "rater"])
    plain = _quietly(rasch_cli.score, apart, params=_quietly(rasch_cli.fit_pairwise, apart))
    measures = adjusted.to_numpy(), plain.table.all_theta.to_numpy().reshape(-1, 2).mean(axis=1)
    slopes = [np.polyfit(met, own - data.theta.to_numpy(), 1)[0] for own in measures]
    return covered(found.severity, found.se, data.severity).mean(), *slopes


def raters():
    rows = []
    for design in PANELS:
        for estimator in ("pairwise", "marginal"):
            coverage, *slopes = np.mean(replicate(_raters_once, RUNS, estimator, design), axis=0)
            claim(f"{design}, {estimator}, coverage of severities", coverage, 0.92, 0.97)
            claim(f"{design}, {estimator}, slope of error on severity", slopes[0], -0.05, 0.05)
            rows.append([design, estimator, f"{coverage:.1%}", *(f"{s:+.3f}" for s in slopes)])
    print_table(["raters", "fit", "coverage", "slope", "slope without --facet"], rows)


def _panels_once(rng, how, wobble):
    earlier = panel(rng, 20)
    new = pd.Series(rng.normal(-0.6, 0.5, 10), [f"new{k}" for k in range(10)])
    later = pd.concat([earlier[:10] + rng.normal(0, wobble, 10), new])
    waves = [essays(rng, 1000, own, mean=mean).frame for own, mean in ((earlier, 0), (later, 0.3))]
    waves[1] = waves[1].assign(id="b" + waves[1].id)
    first = _quietly(rasch_cli.fit_pairwise, waves[0], facet="rater")
    held = {"anchors": first} if how == "anchored" else {}
    second = _quietly(rasch_cli.fit_pairwise, waves[1], facet="rater", **held)
    second = second if held else _quietly(rasch_cli.link, second, to=first)
    scores = _quietly(rasch_cli.score, waves, params=[first, second], plausible=5)
    row = _quietly(rasch_cli.trend, scores).table.iloc[-1]
    return row.change - 0.3, covered(row.change, row.change_se, 0.3, row.df)


def panels():
    rows = []
    for wobble in (0.0, 0.25):
        for how in ("linked", "anchored"):
            bias, coverage = np.mean(replicate(_panels_once, 2 * RUNS, how, wobble), axis=0)
            label = f"returning raters move by sd {wobble}, {how}"
            claim(f"{label}, bias of change", bias, -0.02, 0.02)
            claim(f"{label}, coverage of change", coverage, 0.92, 0.99)
            rows.append([label, f"{bias:+.3f}", f"{coverage:.1%}"])
    print_table(["half of the panel is replaced by more lenient raters", "bias", "coverage"], rows)


def _survey(rng, persons, dif):
    group = np.arange(persons) % 2
    theta = rng.normal(0.5 * group)
    answers = {
        f"q{k}": draw_item(np.r_[-1, 0, 1] + location, theta - dif * group * (k == 3), rng)
        for k, location in enumerate(np.linspace(-1, 1, 8))
    }
    return pd.DataFrame({"id": np.arange(persons), "group": np.array(["a", "b"])[group]} | answers)


def _gap_once(rng, estimator):
    frame, found = _survey(rng, 2000, 1.0), []
    items = pd.DataFrame({"item": frame.columns[2:]})
    for codebook in (items, items.assign(split_by=np.where(items.item == "q3", "group", ""))):
        fit = _quietly(getattr(rasch_cli, f"fit_{estimator}"), frame, items=codebook)
        scores = _quietly(rasch_cli.score, frame, params=fit, plausible=5, regress="group")
        table = _quietly(rasch_cli.describe, scores, by="group").table
        means = table[table.statistic == "mean"].set_index("group").estimate
        found.append(means["b"] - means["a"] - 0.5)
    return found


def _pair_once(rng):
    frame = _survey(rng, 1000, 0.0)
    frame["q5"] = frame.q5.where(rng.random(len(frame)) < 0.6, frame.q4)
    items, found = pd.DataFrame({"item": frame.columns[2:]}), []
    for codebook in (items, items.assign(testlet=np.where(items.item.isin(["q4", "q5"]), "t", ""))):
        fit = _quietly(rasch_cli.fit_pairwise, frame, items=codebook)
        flags = _quietly(rasch_cli.check, frame, params=fit).table.flag.fillna("")
        found += [flags.str.contains("dependent").any(), (flags != "").any()]
    return found


def remedies():
    for estimator in ("pairwise", "marginal"):
        before, after = np.mean(replicate(_gap_once, RUNS, estimator), axis=0)
        claim(f"a logit of DIF, {estimator}, bias in the gap unsplit", before, high=-0.1)
        claim(f"a logit of DIF, {estimator}, bias in the gap once split", after, -0.03, 0.03)
    before, _, after, anything = np.mean(replicate(_pair_once, RUNS), axis=0)
    claim("a copied answer, flagged dependent", before, low=0.99)
    claim("once bundled, flagged dependent", after, high=0.03)
    print(f"once bundled, any flag: {anything:.1%}")
