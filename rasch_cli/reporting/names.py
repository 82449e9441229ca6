"""What figures and reports call scales and files."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from rasch_cli.model.calibration import Calibration


def is_aligned(calibration: Calibration) -> bool:
    return any(metric.scale != metric.base for metric in calibration.metrics)


def unit_name(calibration: Calibration) -> str:
    if is_aligned(calibration):
        return "aligned scale"
    return "logits" if len(calibration.metrics) == 1 else "logits, not aligned"


def short_names(paths: Sequence[str]) -> list[str]:
    """The briefest part of each path that still tells the files apart."""
    stems = [re.sub(r"\.(csv|csv\.gz|parquet|pq)$", "", PurePath(path).name) for path in paths]
    for names in (stems, [PurePath(path).parent.name for path in paths]):
        if all(names) and len(set(names)) == len(set(paths)):
            return names
    return list(paths)
