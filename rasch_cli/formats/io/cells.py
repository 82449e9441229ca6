"""What the text in one cell means."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from rasch_cli.errors import InputError, refuse
from rasch_cli.model.instrument import key

# With the further missing values of Stata and SAS, .a to .z and ._
BLANKS = frozenset({"", "na", "nan", ".", "#null!", "#n/a", "n/a", "null", "<na>"}).union(
    f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"
)
# A spreadsheet's errors in any language, such as #REF! or #WERT!, and a column too narrow to show.
ERROR = r"^(#[^\s#]{2,16}[!?]|#{3,}|[Ee]rr:\d{3})$"
# Text that a spreadsheet would run, or that already looks guarded, is written behind a quote.
FORMULA = r"^'*[=+\-@\t\r]"
GUARDED = r"^'('*[=+\-@\t\r])"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DOTTED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
# The typographic minus, and the digits and signs of East Asian keyboards.
_PLAIN = str.maketrans("\N{MINUS SIGN}０１２３４５６７８９．，＋－", "-0123456789.,+-")
# A spreadsheet saves true and false in its own language.
_TRUTH_WORDS = (
    "TRUE/FALSE WAHR/FALSCH VRAI/FAUX VERDADERO/FALSO VERO/FALSO VERDADEIRO/FALSO WAAR/ONWAAR "
    "SANT/FALSKT SANN/USANN SAND/FALSK TOSI/EPÄTOSI PRAWDA/FAŁSZ PRAVDA/NEPRAVDA IGAZ/HAMIS "
    "DOĞRU/YANLIŞ ИСТИНА/ЛОЖЬ"
)
TRUTH = {key(w): value for pair in _TRUTH_WORDS.split() for w, value in zip(pair.split("/"), "10")}


def guard(text: str) -> str:
    runs = re.match(FORMULA, text) and text != "-" and not _NUMBER.fullmatch(text)
    return f"'{text}" if runs else text


def clean(text: str) -> str:
    """The cell without outer spaces or a formula guard, and with ordinary spaces within."""
    text = text.strip().replace("\N{NO-BREAK SPACE}", " ")
    return re.sub(GUARDED, r"\1", text) if text[:1] == "'" else text


def is_blank(text: str) -> bool:
    return text.lower() in BLANKS


def is_error(text: str) -> bool:
    return text[:1] in "#Ee" and bool(re.match(ERROR, text)) and not is_blank(text)


def number(text: str) -> float | None:
    """A finite number written with a decimal point or comma; None for anything else."""
    text = text if text.isascii() else text.translate(_PLAIN)
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def number_text(value: float) -> str:
    """The shortest text that reads back as the same number; nothing for NaN."""
    return "" if value != value else repr(value + 0.0).removesuffix(".0")


def text_of(value: object) -> str:
    """A value from a typed file as it would stand in a CSV."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return number_text(value)
    return "" if value is None else str(value)


@lru_cache(maxsize=4096)
def code_key(text: str) -> str:
    """What two spellings of one response have in common: `3`, `3.0` and `3,0`; `No` and `no`."""
    value = number(text)
    return TRUTH.get(key(text), key(text)) if value is None else number_text(value)


def name_key(name: str) -> str:
    """What two spellings of an item's name have in common. pandas turns item 1 into `1.0`."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", key(name))


def numbers(texts: Sequence[str], what: str, place: Callable[[int], str]) -> list[float]:
    """A column of cleaned cells as numbers, with NaN for blanks."""
    values = [math.nan if is_blank(text) else number(text) for text in texts]
    wrong = [k for k, value in enumerate(values) if value is None]
    refuse(
        f"{what} must hold finite numbers",
        [f"{place(k)} has {texts[k][:40]!r}" for k in wrong[:10]],
        "Write plain numbers, without thousands separators or units.",
    )
    commas = [k for k, text in enumerate(texts) if "," in text]
    doubtful = [k for k in commas if _GROUPED.fullmatch(texts[k])]
    if doubtful and (len(doubtful) == len(commas) or any(t[1:].count(".") for t in texts)):
        raise InputError(
            f"{what} is ambiguous: {place(doubtful[0])} has {texts[doubtful[0]]!r}, whose comma "
            "may mark decimals or thousands. Use a decimal point and no thousands separator."
        )
    parsed = [math.nan if value is None else value for value in values]
    points = [k for k, text in enumerate(texts) if "." in text[1:]]
    if points and all(_DOTTED.fullmatch(texts[k]) for k in points):
        # As decimals, 1.152 would be a hundredth or less of the 768 beside it.
        plain = max((abs(v) for v, t in zip(parsed, texts) if v == v and "." not in t), default=0)
        least = min(points, key=lambda k: abs(parsed[k]))
        if commas or plain >= max(100, 10 * abs(parsed[least])):
            others = "decimal commas" if commas else f"whole numbers such as {plain:.0f}"
            raise InputError(
                f"{what} is ambiguous: {place(least)} has {texts[least]!r}, whose point may mark "
                f"thousands, as other rows have {others}. Use no thousands separator; if these are "
                "decimals, write four of them."
            )
    return parsed
