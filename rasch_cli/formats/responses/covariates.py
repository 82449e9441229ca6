"""Turn the columns named by --regress into the terms of a latent regression."""

from collections.abc import Sequence

import numpy as np

from rasch_cli.errors import InputError, Notes
from rasch_cli.formats import limits
from rasch_cli.formats.io.cells import is_blank, number
from rasch_cli.formats.io.columns import PersonColumn
from rasch_cli.model.arrays import Floats

Covariates = None

CATEGORICAL = ":cat"
NUMERIC = ":num"
# Whole numbers with this few values are more often group codes than quantities, and a straight
# line through group codes would be wrong, where groups for a quantity only cost a little.
FEW_VALUES = 12


def column_name(spec: str) -> str:
    return spec.removesuffix(CATEGORICAL).removesuffix(NUMERIC)


def _is_categorical(spec: str, labels: Sequence[str]) -> bool:
    if spec != column_name(spec):
        return spec.endswith(CATEGORICAL)
    values = {number(label) for label in labels if not is_blank(label)}
    whole = all(value is not None and value % 1 == 0 for value in values)
    return None in values or (whole and 2 < len(values) <= FEW_VALUES)


def _terms(spec: str, column: PersonColumn, notes: Notes) -> dict[str, Floats]:
    distinct = column.distinct()[0]
    if not _is_categorical(spec, distinct[: limits.REGRESSION_TERMS].to_pylist()):
        values = column.numbers()
        column.refuse(np.isinf(values), "values are infinite", "Leave them blank.")
        blank = np.isnan(values)
        if spec == column_name(spec) and len(distinct) > 3 and not (values % 1 > 0).any():
            notes.say(f"{column.name} is taken as a quantity; {spec}:cat takes it as groups")
        terms = {column.name: np.where(blank, 0.0 if blank.all() else np.nanmean(values), values)}
    elif len(distinct) > limits.REGRESSION_TERMS:
        raise InputError(
            f"--regress {column.name} has {len(distinct):,} groups, past the limit of "
            f"{limits.REGRESSION_TERMS} terms. For schools, use --cluster."
        )
    else:
        labels, group = column.groups()
        blank = group < 0
        terms = {f"{column.name}={name}": group == k for k, name in enumerate(labels) if k}
        if spec == column_name(spec) and all(number(label) is not None for label in labels):
            notes.say(f"{column.name} is taken as {len(labels)} groups; {spec}:num fits a line")
    if blank.any():
        notes.warn(
            f"{column.name} is blank for {blank.sum():,} persons, who get a term of their own"
        )
        terms[f"{column.name}=(blank)"] = blank
    return terms


def read_covariates(specs: Sequence[str], columns: Sequence[PersonColumn], notes: Notes) -> tuple:
    terms: dict[str, Floats] = {}
    for spec, column in zip(specs, columns):
        terms |= _terms(spec, column, notes)
        if len(terms) > limits.REGRESSION_TERMS:
            raise InputError(f"--regress is past the limit of {limits.REGRESSION_TERMS} terms.")
    if not terms:
        return ()
    return Covariates(tuple(terms), np.column_stack(list(terms.values())).astype(float))
