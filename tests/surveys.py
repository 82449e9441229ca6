"""Simulated samples with the designs of real surveys."""

import numpy as np
from scipy.linalg import hadamard

from tests.support import frame_of, instrument_of, simulated


def stratified_sample(rng, zones=30, size=25, steps=(2,) * 8):
    """Two schools in each zone, with weights `w` and Fay's balanced replicates `rw1`, `rw2`, ..."""
    instrument, school = instrument_of(steps), np.arange(2 * zones * size) // size
    zone, half = school // 2, school % 2
    theta = rng.normal(0, 0.5, zones)[zone] + rng.normal(0, 0.4, 2 * zones)[school]
    theta += rng.normal(size=len(school))
    w = rng.uniform(50, 150, 2 * zones)[school]
    signs = hadamard(2 ** int(np.ceil(np.log2(zones + 1))))[zone + 1] * (2 * half - 1)[:, None]
    replicates = {f"rw{r + 1}": w * (1 + 0.5 * column) for r, column in enumerate(signs.T)}
    responses = simulated(instrument, np.linspace(-1, 1, sum(steps)), theta[:, None], rng)
    return frame_of(responses, w=w, zone=zone, half=half, **replicates)


def shaped(rng, shape, size):
    """Draws of mean 0 and variance 1. The skewed ones have skewness 1.4 and 0.8."""
    if shape == "two humps":
        return (rng.normal(0, 0.5, size) + 2 * (rng.random(size) < 0.4) - 0.8) / 1.1
    if "skewed" in shape:
        k = 6 if shape.startswith("mildly") else 2
        return (rng.gamma(k, size=size) - k) / np.sqrt(k) * (-1 if "left" in shape else 1)
    return rng.normal(size=size)
