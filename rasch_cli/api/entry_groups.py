"""Look in a routed test's files for a column that chose where persons began."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rasch_cli.api.fitting import FitJob
from rasch_cli.core.diagnostics.delivery import is_path
from rasch_cli.core.diagnostics.entry import has_common_item, sets_entry
from rasch_cli.errors import Notes, NotEstimable, RaschError, listing
from rasch_cli.formats.codebook.entries import Entry, read_codebook
from rasch_cli.formats.io.columns import read_columns
from rasch_cli.formats.io.sources import InputFile, open_source
from rasch_cli.formats.responses.covariates import CATEGORICAL, column_name
from rasch_cli.formats.responses.long import ITEM_NAMES, RESPONSE_NAMES
from rasch_cli.formats.responses.reading import read_for_fit
from rasch_cli.model.instrument import key, matching
from rasch_cli.model.responses import Covariate

# So many columns are tried, each with at most so many groups.
MOST_COLUMNS, MOST_GROUPS = 40, 30


def _unread(job: FitJob, file: InputFile, codebook: Sequence[Entry]) -> list[str]:
    """The columns that the fit has no use for, and that hold a few groups."""
    reading, items = job.reading, {key(entry.name) for entry in codebook}
    source = open_source(file, {*items, "id", "item", *RESPONSE_NAMES})
    header = set(map(key, source.header))
    patterns = [*map(column_name, reading.regress), *reading.design.columns, *reading.facets]
    patterns += filter(None, (reading.item_column, reading.response_column))
    used = {"", *items, *ITEM_NAMES, *RESPONSE_NAMES}
    used |= {name for pattern in patterns for name in matching(pattern, header)}
    free = [k for k, name in enumerate(source.header) if key(name) not in used][:MOST_COLUMNS]
    read = read_columns(source, {}, free) if free else {}
    return [c.name for c in read.values() if 1 < len(c.distinct()[0]) <= MOST_GROUPS]


def _entry_columns(job: FitJob, files: Sequence[InputFile]) -> Iterator[str]:
    given = job.call.given
    if "items" not in given:  # Every column is then an item.
        return
    codebook = read_codebook(job.call.open(given["items"]))

    def covariates(names: Sequence[str]) -> list[Covariate]:
        """Together if they can be, since one may have blanks or differ between a person's rows."""
        regress = [name + CATEGORICAL for name in names]
        reading = replace(job.reading, regress=regress, delivery="adaptive")
        model, merge = job.settings.model, given.get("merge_empty", False)
        try:
            found = read_for_fit(files, codebook, reading, model, merge, Notes()).responses
        except RaschError:
            halves = (names[::2], names[1::2]) if len(names) > 1 else ()
            return [one for half in halves for one in covariates(half)]
        return [one for one in found.covariates if one.name in names and one.labels]

    if names := _unread(job, files[0], codebook):
        for one in covariates(names):
            if sets_entry(job.responses, one) and not is_path(job.responses, one):
                yield one.name


def check_entry(job: FitJob, files: Sequence[InputFile]) -> None:
    """Refuse a routed test that began by a column which the fit lacks, or warn that it may have."""
    responses, notes = job.responses, job.call.notes
    if not responses.delivery.adaptive:
        return
    if any(one.labels and sets_entry(responses, one) for one in responses.covariates):
        return
    common, found = has_common_item(responses), list(_entry_columns(job, files))
    named = set(map(key, map(column_name, job.reading.regress)))
    harm = "Unless the fit knows that, it draws the groups together and shrinks the steps"
    if found:
        problem = (
            f"earlier answers chose the items, but the groups of {listing(found)} also have items "
            f"of their own. {harm}. If {found[0]} was settled before the test, pass --regress "
            f"{found[0]}{CATEGORICAL}"
        )
        # After a common start, such a column may be no more than a later stage's path.
        if not (common or named or job.reading.delivery == "adaptive"):
            raise NotEstimable(f"{problem}. If the answers decided it, pass --delivery adaptive.")
        notes.warn(problem)
    elif not (common or named):
        notes.warn(
            "earlier answers chose the items, and no item was given to everyone. If age, grade or "
            "an earlier score chose where persons began, pass that column to --regress, or the "
            "steps will be shrunk. A random start needs nothing"
        )
