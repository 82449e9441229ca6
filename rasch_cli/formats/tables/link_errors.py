"""The text in which tables store link errors: `name:value` pairs between bars."""

from rasch_cli.errors import InputError
from rasch_cli.formats.io.cells import number
from rasch_cli.model.link_errors import LinkErrors

# No item's short name has a vowel.
NOISE = "noise"
# So that the text fits a spreadsheet's cell, only this many deviations are told apart.
MOST_NAMED = 1200


def format_link_errors(errors: LinkErrors) -> str:
    largest = sorted(errors.deviations, key=lambda pair: -abs(pair[1]))
    pairs, rest = sorted(largest[:MOST_NAMED]), LinkErrors(tuple(largest[MOST_NAMED:]))
    pairs += [(f"{rest.se:.6e}".replace(".", ""), rest.se)] * bool(rest.se)
    pairs += [(NOISE, errors.noise)] * bool(errors.noise)
    return "|".join(f"{name}:{value:.12g}" for name, value in pairs)


def parse_link_errors(name: str, text: str) -> LinkErrors:
    """`name` is the table's."""
    values = {}
    for label, _, digits in (pair.partition(":") for pair in text.split("|")):
        if (value := number(digits)) is None or abs(value) > 1e9:
            raise InputError(
                f"{name}: link_errors is damaged at {label[:40]!r}. Make the table again."
            )
        values[label] = value
    noise = values.pop(NOISE, 0.0)
    return LinkErrors(tuple(values.items()), noise)


def stored_link_errors(name: str, text: str, se: float, calibration: str) -> LinkErrors:
    """A parameter table's parts, scaled to its `link_se`, or else that under the fit's name."""
    if not se > 0:
        return LinkErrors()
    errors = parse_link_errors(name, text) if text else LinkErrors()
    if not errors.se:
        return LinkErrors(((calibration, se),))
    return errors if abs(se / errors.se - 1) < 1e-9 else errors.scaled(se / errors.se)
