"""Errors for the alignment constants, by refitting under random weights.

Each person, or cluster, is weighted by an exponential draw (Rubin's Bayesian bootstrap). That
varies the estimates as drawing with replacement does, but never empties a rare category.
"""

import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rasch_cli.core.estimation.constraints import Anchors
from rasch_cli.core.estimation.fits import Settings, item_counts
from rasch_cli.core.estimation.marginal.calibrate import fit_marginal
from rasch_cli.core.estimation.marginal.estimation import DEFAULTS
from rasch_cli.core.estimation.pairwise.calibrate import fit_pairwise
from rasch_cli.core.scaling.alignment import PAPER_METHODS, Aligner
from rasch_cli.errors import InputError, Notes, NotEstimable
from rasch_cli.model.arrays import Floats
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.responses import Responses

# Refitted steps further than this from the table's, in logits, show that the data are others.
SAME_DATA = 0.3
MOST_FAILED = 0.1


@dataclass(frozen=True)
class Bootstrap:
    """`r_se` and `s_se` are [methods, dimensions]; `wins` is how often `best` keeps each method."""

    r_se: Floats
    s_se: Floats
    wins: Floats


def _anchors(fitted: Calibration) -> Anchors:
    """The anchors of a fit: steps without error are fixed, and otherwise the location is."""
    layout = fitted.instrument.layout
    marked = np.array(["anchored" in status for status in fitted.status])
    fixed = marked & ~(fitted.xi_se > 1e-9)
    located = layout.item_means(1.0 * (marked & ~fixed)) > 0
    return Anchors(
        np.where(fixed, fitted.xi, np.nan), np.where(located, layout.item_means(fitted.xi), np.nan)
    )


@dataclass(frozen=True)
class _Study:
    fitted: Calibration
    responses: Responses
    reference: int | None
    methods: list[str]

    def refit(self, responses: Responses) -> Calibration:
        method, anchors = self.fitted.method, _anchors(self.fitted)
        model = method.model or "pcm"
        if method.estimator in ("pairwise", "components"):
            settings = Settings(model, tol=1e-6, errors=False)
            fit, pooled = fit_pairwise(responses, anchors, settings, Notes())
        else:
            settings = replace(DEFAULTS, model=model, tol=1e-3, errors=False)
            result = fit_marginal(responses, anchors, settings, method.origin, Notes())
            fit, pooled = result.fit, result.pooled
        xi = fit.xi / self.fitted.per_step("alpha") + np.nan_to_num(
            self.fitted.per_step("link_shift")
        )
        return replace(self.fitted, xi=xi, xi_pooled=pooled, p=item_counts(responses)[1])

    def replicate(self, seed: np.random.SeedSequence) -> tuple[Floats, str]:
        """r and s [2, methods, dimensions], NaN where undefined, and the method that wins."""
        responses, rng = self.responses, np.random.default_rng(seed)
        units = responses.clusters
        units = np.arange(responses.scores.n_persons) if units is None else units
        weights = rng.exponential(size=units.max() + 1)[units]
        weights *= 1 if responses.weights is None else responses.weights
        constants = np.full((2, len(self.methods), len(self.fitted.metrics)), np.nan)
        try:
            refitted = self.refit(responses.reweighted(weights / weights.mean()))
            aligner = Aligner(refitted, self.reference)
            for found in aligner.available(self.methods):
                constants[:, self.methods.index(found.method)] = found.r, found.s
            return constants, aligner.constants("best").method
        except NotEstimable:
            return constants, ""


_study: _Study


def _start_worker(study: _Study) -> None:
    import multiprocessing
    import threading

    global _study
    _study = study
    os.environ["RASCH_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _replicate(seed: np.random.SeedSequence) -> tuple[Floats, str]:
    return _study.replicate(seed)


def _replicates(study: _Study, count: int, seed: int, jobs: int) -> Iterator[tuple[Floats, str]]:
    """Each replicate has its own seed, so the number of jobs changes no result."""
    seeds = np.random.SeedSequence(seed).spawn(count)
    if jobs == 1:
        yield from map(study.replicate, seeds)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(min(jobs, count), get_context("spawn"), _start_worker, (study,))
    try:
        yield from pool.map(_replicate, seeds)
    finally:
        pool.shutdown(cancel_futures=True)


def bootstrap(
    calibration: Calibration,
    responses: Responses,
    reference: int | None,
    methods: list[str],
    count: int,
    seed: int,
    jobs: int,
    notes: Notes,
) -> Bootstrap:
    study = _Study(calibration.unaligned(), responses, reference, methods)
    gap = study.refit(responses).logits - study.fitted.logits
    worst = max(
        np.abs(gap[p.steps] - gap[p.steps].mean()).max() for p in responses.instrument.parts
    )
    if worst > SAME_DATA:
        raise InputError(
            f"--responses give steps up to {worst:.2f} logits from the table's. The bootstrap "
            "needs the data that the table was fitted to."
        )
    results = []
    for result in _replicates(study, count, seed, jobs):
        results.append(result)
        notes.progress(f"bootstrap replicate {len(results)} of {count}")
    winners = [winner for _, winner in results if winner]
    if count - len(winners) > MOST_FAILED * count:
        raise NotEstimable(
            f"{count - len(winners)} of {count} replicates could not be fitted or aligned, so the "
            "data are too thin for a bootstrap. Merge sparse categories, or add persons."
        )
    if len(winners) < count:
        notes.warn(f"{count - len(winners)} of {count} replicates failed and are left out")
    constants = np.ma.masked_invalid([constants for constants, _ in results])
    r_se, s_se = constants.std(axis=0, ddof=1).filled(np.nan)
    competing = ("none", *PAPER_METHODS)
    wins = [winners.count(m) / len(winners) if m in competing else np.nan for m in methods]
    return Bootstrap(r_se, s_se, np.array(wins))
