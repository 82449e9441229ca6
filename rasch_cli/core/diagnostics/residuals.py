"""Residuals of responses at each person's WLE, summed per item and per pair of items."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.numerics.matrices import gram
from rasch_cli.core.numerics.parallel import ordered_map
from rasch_cli.core.pcm import probabilities
from rasch_cli.core.persons.wle import Measures
from rasch_cli.model.arrays import Floats, spans
from rasch_cli.model.responses import Responses

BLOCK_PERSONS = 32_768


@dataclass(frozen=True)
class Residuals:
    """Per item, over persons who are not extreme, and per pair of items if asked for.

    With z the standardised residual, V the variance, C the fourth moment, and e = 1 − V/(the
    person's ΣV) the share of z² that is left once the person has been estimated: the sums of
    1, z², V z², e, V e, V, C/V² − 1 and C − V².
    """

    cells: Floats
    z2: Floats
    vz2: Floats
    e: Floats
    ve: Floats
    v: Floats
    z2_variance: Floats
    vz2_variance: Floats
    pairs: Floats | None = None
    correlation: Floats | None = None


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 1e-9, bottom, np.nan)


def residuals(
    responses: Responses, xi: Floats, measures: list[Measures], correlate: bool
) -> Residuals:
    instrument = responses.instrument
    layout, size = instrument.layout, len(instrument.items)

    def block(rows: slice) -> list[Floats]:
        scores, sums, pieces = responses.scores.persons(rows), np.zeros((8, size)), []
        for i, (persons, answers) in enumerate(scores.columns()):
            own = measures[instrument.dimension_of_item[i]]
            kept = ~own.extreme[rows].take(persons)
            persons, answers = persons.compress(kept), answers.compress(kept)
            prob, _ = probabilities(xi[layout.steps(i), None], own.theta[rows].take(persons))
            score = np.arange(len(prob), dtype=float)
            mean = score @ prob
            square = (score[:, None] - mean) ** 2
            prob *= square
            v, c = prob.sum(axis=0) + 1e-30, np.einsum("an,an->n", prob, square)
            z, e = (answers - mean) / np.sqrt(v), 1 - v * own.se[rows].take(persons) ** 2
            spread = (c / v**2).sum() - len(v), c.sum() - v @ v
            sums[:, i] = len(z), z @ z, (v * z) @ z, e.sum(), v @ e, v.sum(), *spread
            pieces.append((persons, i, z[:, None]))
        if not correlate:
            return [sums]
        z = scores.assemble(pieces, size, np.float64)
        present = scores.assemble(((p, i, v * 0 + 1) for p, i, v in pieces), size, np.float64)
        return [sums, gram(present), gram(z, present), gram(z * z, present), gram(z)]

    length = max(BLOCK_PERSONS * 40 // max(size, 40), responses.scores.block_size(size))
    results = ordered_map(block, spans(responses.scores.n_persons, length))
    totals = next(results)
    for result in results:
        totals = [a + b for a, b in zip(totals, result)]
    if not correlate:
        return Residuals(*totals[0])
    sums, n, x, xx, xy = totals
    spread = np.maximum(n * xx - x * x, 0)
    correlation = ratio(n * xy - x * x.T, np.sqrt(spread * spread.T))
    return Residuals(*sums, pairs=n, correlation=correlation)  # type: ignore[misc]
