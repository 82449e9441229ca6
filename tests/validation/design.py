"""A design given only to the fit, through the commands that inherit it."""

import numpy as np

import rasch_cli
from rasch_cli.core.simulation import draw_item
from tests.support import draw_theta, frame_of, instrument_of, simulated
from tests.surveys import stratified_sample
from tests.validation.harness import claim, covered, replicate, spaced_steps

INSTRUMENT = instrument_of([2] * 8)
XI, ITEMS = spaced_steps(INSTRUMENT), "a[0-9]*"


def _mean_once(rng, schools):
    """Abler persons are sampled up to four times as often. The population's mean is 0."""
    theta, school = draw_theta(rng, 60 * schools, [1.2], schools=schools)
    chance = 0.2 + 0.6 / (1 + np.exp(-2 * theta[:, 0]))
    kept = rng.random(len(chance)) < chance
    responses = simulated(INSTRUMENT, XI, theta[kept], rng)
    frame = frame_of(responses, w=1 / chance[kept], school=school[kept])
    fit = rasch_cli.fit_pairwise(frame, weight="w", cluster="school")
    row = rasch_cli.trend(rasch_cli.score(frame, params=fit, plausible=10)).table.iloc[0]
    return row["mean"], covered(row["mean"], row.se, 0, row.df)


def _dif_once(rng, between):
    """Each of 20 schools finds each item easier or harder, by sd 0.4. The groups do not differ."""
    theta, school = draw_theta(rng, 1500, [1.2], schools=20)
    group = school % 2 if between else rng.integers(2, size=1500)
    frame = frame_of(simulated(INSTRUMENT, XI, theta, rng), school=school, group=group)
    for i, name in enumerate(INSTRUMENT.names):
        own = theta[:, 0] + rng.normal(0, 0.4, 20)[school]
        frame[name] = draw_item(XI[INSTRUMENT.layout.steps(i)], own, rng)
    fit = rasch_cli.fit_pairwise(frame, select=ITEMS, cluster="school")
    return rasch_cli.check(frame, params=fit, dif="group").table.flag.str.contains("dif").any()


def _steps_once(rng):
    frame = stratified_sample(rng)
    tables = [
        rasch_cli.fit_pairwise(frame, select=ITEMS, weight="w", **design).table
        for design in (
            {"cluster": "half", "strata": "zone"},
            {"jackknife": "zone,half"},
            {"replicates": "rw*", "fay": 0.5},
        )
    ]
    errors, first = np.array([table.xi_se for table in tables]), tables[0]
    hits = covered(first.xi, first.xi_se, np.linspace(-1, 1, 16), first.fit_df)
    return (errors.max(axis=0) / errors.min(axis=0)).max(), hits.mean()


def study():
    for schools in (20, 100):
        bias, coverage = np.mean(replicate(_mean_once, 600, schools), axis=0)
        claim(f"informative weights, {schools} schools, bias of the mean", bias, -0.02, 0.02)
        claim(f"informative weights, {schools} schools, coverage", coverage, 0.92, 0.97)
    for between, where in ((True, "between"), (False, "within")):
        flagged = np.mean(replicate(_dif_once, 400, between))
        claim(f"school-by-item effects, groups {where} 20 schools, false DIF", flagged, high=0.05)
    ratios, coverage = np.transpose(replicate(_steps_once, 200))
    claim("errors by strata, jackknife and Fay, largest ratio", ratios.max(), high=1.1)
    claim("30 strata of two schools, coverage of steps", coverage.mean(), 0.92, 0.97)
