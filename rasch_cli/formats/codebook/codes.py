"""The notation for codes: `1|2|3`, reversed `3|2|1`, merged `1+2|3`, with `\\` to escape."""

import re

from rasch_cli.errors import InputError
from rasch_cli.formats import limits
from rasch_cli.formats.io.cells import code_key, is_blank, number, number_text
from rasch_cli.model.instrument import Codes


def _split(text: str, separators: str) -> list[str]:
    parts = [""]
    for piece in re.findall(r"\\.|.", text, re.DOTALL):
        if len(piece) == 1 and piece in separators:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def _value(text: str) -> str:
    text = re.sub(r"\\(.)", r"\1", text.strip(), flags=re.DOTALL)
    value = number(text)
    return text if value is None else number_text(value)


def _escape(value: str, special: str) -> str:
    return "".join(f"\\{letter}" if letter in special else letter for letter in value)


def parse_codes(text: str) -> Codes:
    codes = tuple(tuple(map(_value, _split(group, "+"))) for group in _split(text, "|"))
    keys = [code_key(code) for group in codes for code in group]
    if len(codes) > limits.CODES_PER_ITEM:
        raise InputError(f"{len(codes)} codes are past the limit of {limits.CODES_PER_ITEM}")
    if len(codes) < 2 or "" in keys or len(set(keys)) < len(keys):
        raise InputError(f"codes {text[:60]!r} must be two or more different values between |")
    return codes


def format_codes(codes: Codes) -> str:
    return "|".join("+".join(_escape(code, "\\|+") for code in group) for group in codes)


def parse_values(text: str) -> tuple[str, ...]:
    """A key or options, between `|` or `+`. A comma is part of an answer, as in `A,C`."""
    return tuple(dict.fromkeys(filter(None, map(_value, _split(text, "|+")))))


def format_values(values: tuple[str, ...]) -> str:
    return not_blank("|".join(_escape(value, "\\|+?") for value in values))


def not_blank(text: str) -> str:
    """A cell such as `NA` or `.`, escaped so that it is read back as a value."""
    return f"\\{text}" if text and is_blank(text) else text


def _with_range(word: str) -> list[str]:
    """The word, which may be a label, and the numbers that it spans if it reads as a range."""
    span = re.fullmatch(r"(-?\d{1,9}) ?(?:-|:|\.\.|to|thru) ?(-?\d{1,9})", word, re.IGNORECASE)
    if span is None:
        return [word]
    low, high = sorted(map(int, span.groups()))
    if high - low >= limits.SPELLINGS:
        raise InputError(
            f"the missing codes {word} are past the limit of {limits.SPELLINGS} values in a range. "
            "List those that occur."
        )
    return [word, *map(str, range(low, high + 1))]


def parse_missing(text: str) -> tuple[str, ...]:
    """Values between `|`, `,` or `;`. Numbers may also stand between spaces, or be `97-99`."""
    values = [_value(part) for part in _split(text, "|,;")]
    words = [
        word
        for value in values
        for word in (value.split() if None not in map(number, value.split()) else [value])
    ]
    return tuple(dict.fromkeys(value for word in words if word for value in _with_range(word)))


def format_missing(values: tuple[str, ...]) -> str:
    return "|".join(_escape(value, "\\|,;") for value in values)
