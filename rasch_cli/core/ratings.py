"""Rated responses seen by level, and by rating."""

from dataclasses import replace

import numpy as np

from rasch_cli.model.arrays import Ints, distinct
from rasch_cli.model.facets import Facets, Level
from rasch_cli.model.responses import Responses
from rasch_cli.model.scores import Scores, from_columns


def level_persons(scores: Scores, facets: Facets) -> list[int]:
    persons = [own for own, _ in scores.columns()]
    return [
        len(distinct(np.concatenate([persons[v] for v in np.flatnonzero(rated)])))
        for rated in facets.has.T
    ]


def rating_rows(responses: Responses) -> tuple[Responses, Ints, list[tuple[Level, ...]], Ints]:
    """The responses with a row for each rating; each row's person; and its levels, by number.

    Within a rating, severity moves all items alike, just as ability does. So whatever compares
    items with each other may take a rating for a person, and a person for a cluster.
    """
    instrument, scores = responses.instrument, responses.scores
    sets = list(dict.fromkeys(item.levels for item in instrument.items))
    number = {levels: k for k, levels in enumerate(sets)}
    cells = [
        (persons.astype(np.int64) * len(sets) + number[item.levels], answers)
        for item, (persons, answers) in zip(instrument.items, scores.columns())
    ]
    keys = distinct(np.concatenate([own for own, _ in cells]))
    columns = []
    for i in range(len(instrument.base.items)):
        own = zip(*(cells[v] for v in np.flatnonzero(instrument.base_item == i)))
        rated, answers = map(np.concatenate, own)
        columns.append((np.searchsorted(keys, rated), answers))
    person, which = np.divmod(keys, len(sets))
    rows = responses.persons(person)
    design = rows.design
    if design.clusters is None and design.replicates is None:
        design = replace(design, clusters=person)
    answered = int(responses.counts.sum())
    by_item = from_columns(columns, len(keys), len(columns), answered)
    rows = replace(rows, instrument=instrument.base, scores=by_item, design=design)
    return rows, person, sets, which


def by_rating(responses: Responses) -> Responses:
    """The responses to the table's items: those of `rating_rows`, if they are rated."""
    rated = responses.instrument.base is not responses.instrument
    return rating_rows(responses)[0] if rated else responses
