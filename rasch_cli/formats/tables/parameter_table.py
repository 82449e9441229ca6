"""The parameter table's columns, and a calibration as that table."""

import json
from dataclasses import asdict

import numpy as np

from rasch_cli.core.thresholds import thresholds
from rasch_cli.formats import limits
from rasch_cli.formats.codebook.codes import format_codes, format_missing
from rasch_cli.formats.io.writers import Table, whole
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import Instrument

FORMAT = 1
THRESHOLD_COLUMNS = ("delta", "delta_se", "tau", "thurstone", "thurstone_se")
KNOWN_COLUMNS = frozenset(
    [
        *("dimension", "item", "step", "xi", "xi_se", "xi_pooled", "alpha", "r", "s", "n", "p"),
        *("location_se", "latent_sd", "status", "scale", "link_se", "link_shift", "calibration"),
        *("dimension_order", "estimator", "model", "fit_weight", "fit_cluster", "fit_regress"),
        *("fit_origin", "format", "codes", "missing", "provenance", *THRESHOLD_COLUMNS),
        *(f"cov_{k}" for k in range(1, limits.CODES_PER_ITEM)),
    ]
)


def step_columns(instrument: Instrument) -> Table:
    layout = instrument.layout
    return {
        "dimension": [instrument.dimensions[d] for d in instrument.dimension_of_step],
        "item": [instrument.names[i] for i in layout.item_of_step],
        "step": layout.step_number,
    }


def parameter_table(calibration: Calibration) -> Table:
    instrument, method = calibration.instrument, calibration.method
    of_item, size = instrument.layout.item_of_step, instrument.layout.n_steps
    metrics = [calibration.metrics[d] for d in instrument.dimension_of_step]
    codes = [format_codes(item.codes) if calibration.has_codes else "" for item in instrument.items]
    history = json.dumps(calibration.provenance, separators=(",", ":"))
    return {
        **step_columns(instrument),
        "xi": calibration.xi,
        "xi_se": calibration.xi_se,
        **(asdict(thresholds(calibration)) if calibration.has_thresholds else {}),
        "xi_pooled": calibration.xi_pooled,
        **{name: calibration.per_step(name) for name in ("alpha", "r", "s")},
        "n": whole(calibration.n[of_item]),
        "p": calibration.p,
        "location_se": calibration.location_se[of_item],
        "latent_sd": calibration.per_step("latent_sd"),
        "status": list(calibration.status),
        "scale": [calibration.metrics[d].scale for d in instrument.dimension_of_step],
        **{name: calibration.per_step(name) for name in ("link_se", "link_shift")},
        "calibration": [metric.calibration for metric in metrics],
        "dimension_order": instrument.dimension_of_step + 1,
        "estimator": [method.estimator] * size,
        "model": [method.model] * size,
        "fit_weight": [method.weight] * size,
        "fit_cluster": [method.cluster] * size,
        "fit_regress": [format_missing(method.regress)] * size,
        "fit_origin": [method.origin] * size,
        "format": np.full(size, FORMAT),
        **{f"cov_{k + 1}": column for k, column in enumerate(calibration.cov.T)},
        "codes": [codes[i] for i in of_item],
        "missing": [format_missing(instrument.items[i].missing) for i in of_item],
        **calibration.extra,
        "provenance": [history] + [""] * (size - 1),
    }
