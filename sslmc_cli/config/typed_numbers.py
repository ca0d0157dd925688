"""Numbers as people write them: 1e4, 10^4, 10,000, 10k, 1/3, 25%, 2..80 and 0..5 by 0.25."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from math import isfinite, lcm
from numbers import Real
from typing import Any

from sslmc_cli.config.sources import PlacedError, TypedText
from sslmc_cli.errors import quoted

MAX_RANGE = 200_000  # values in one range or list
MAX_LENGTH = 100  # characters in one number or range
MAX_MAGNITUDE = 1e300

_TYPE_NAMES: dict[type, str] = {list: "a list", dict: "a mapping", type(None): "a blank"}
_SUFFIXES: dict[str, int | Fraction] = {
    "": 1,
    "k": 1000,
    "K": 1000,
    "M": 10**6,
    "%": Fraction(1, 100),
}
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_POWER = r"(?P<base>\d{1,2}) ?(?:\^|\*\*) ?[({]?(?P<power>[-+]?\d{1,3})[)}]?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)(?:(?:(?P<factor>{_DECIMAL}) ?[*x×·] ?)?{_POWER}"
    rf"|(?P<top>{_DECIMAL})(?: ?/ ?(?P<bottom>{_DECIMAL}))? ?(?P<suffix>[kKM%]?))"
)
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
# As in India, 1,00,000. But 5,10,100 is a list, so some group must start with 0.
_LAKHS = r"(?=.*,0)[1-9]\d?(,\d\d)+,\d{3}"
_COMMA_GROUPS = re.compile(f"{_THOUSANDS}|{_LAKHS}")
_SPACED_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}([ '’]\d{3})+(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_RANGE = re.compile(r"(.+?) ?(?:\.\.\.?| to ) ?(.+?)(?: (?:by|step) (.+))?")


def _normalised(value: str) -> str:
    """Rewrite a typed number with plain signs and single spaces: 10⁴ becomes 10^4."""
    with_carets = re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", value)
    text = " ".join(unicodedata.normalize("NFKC", with_carets).split())
    return text.translate(str.maketrans("−–⁄", "--/", "_\u200b"))


def _exact(value: Any, *, whole: bool) -> Fraction:
    """Parse a number as an exact fraction. Refuse one whose comma or point is ambiguous.

    `whole` says that a count is expected, which decides how 1,000 and 1.000 are read.
    """
    if isinstance(value, Real):
        with suppress(ValueError):  # True, inf and nan
            return Fraction(str(value))
    if not isinstance(value, str) or len(value) > MAX_LENGTH:
        shown = _TYPE_NAMES.get(type(value)) or quoted(value)
        raise PlacedError(f"expected a number, not {shown}", value)
    text = _without_digit_groups(value, whole=whole)
    if not (match := _NUMBER.fullmatch(text)):
        problem = f"expected a number, not {quoted(value)}"
        if len(re.findall(r"[\d.]+", text)) > 1:
            problem += "; write a list as [1, 2, 5], and a range as 0..10"
        raise PlacedError(problem, value)
    try:
        if match["base"]:
            power = Fraction(match["base"]) ** int(match["power"])
            magnitude = Fraction(match["factor"] or 1) * power
        else:
            ratio = Fraction(match["top"]) / Fraction(match["bottom"] or 1)
            magnitude = ratio * _SUFFIXES[match["suffix"]]
    except ZeroDivisionError:
        raise PlacedError(f"{text} divides by zero", value) from None
    return -magnitude if match["sign"] == "-" else magnitude


def _without_digit_groups(value: str, *, whole: bool) -> str:
    """Remove a typed number's thousands separators. Refuse a comma or point that is ambiguous."""
    text = _normalised(value)
    if whole and re.fullmatch(r"[1-9]\d{0,2}(,[1-9]\d\d)+", text):
        raise PlacedError(
            f"the comma in {text} is ambiguous; write {text.replace(',', '')} for one number, "
            f"or [{text.replace(',', ', ')}] for a list",
            value,
        )
    # Only for a count is 1,000 surely thousands; for a distance it could be one.
    if _COMMA_GROUPS.fullmatch(text) and (whole or "." in text or text.count(",") > 1):
        text = text.replace(",", "")
    elif _SPACED_GROUPS.fullmatch(text):
        text = re.sub("[ '’]", "", text)
    elif _DECIMAL_COMMA.fullmatch(text):
        if whole:
            advice = f"for a list, write [{text.replace(',', ', ')}]"
            raise PlacedError(f"expected a whole number, not {text}; {advice}", value)
        thousands = ""
        if _COMMA_GROUPS.fullmatch(text):
            thousands = f"{text.replace(',', '')} for thousands, "
        raise PlacedError(
            f"the comma in {text} is ambiguous; write {text.replace(',', '.')} for a decimal, "
            f"{thousands}or [{text.replace(',', ', ')}] for a list",
            value,
        )
    elif whole and re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", text):
        raise PlacedError(
            f"the point in {text} is ambiguous; is it {text.replace('.', '')}?", value
        )
    return text


def number(value: Any) -> float:
    """Parse a finite number, such as 0.25, 1e4, 1/3 or 25%."""
    if type(value) is float and isfinite(value):
        exact = Fraction(value)
    else:
        exact = _exact(value, whole=False)
    if abs(exact) > MAX_MAGNITUDE:
        raise PlacedError(f"{quoted(value)} is too large", value)
    return float(exact)


def count(value: Any) -> int:
    """Parse a whole number, such as 10000, 1e4, 10,000 or 10k."""
    if type(value) is int:
        return value
    exact = _exact(value, whole=True)
    if exact.denominator != 1:
        raise PlacedError(f"expected a whole number, not {value}", value)
    return int(exact)


def count_beside_K(value: Any) -> int:
    """Parse a count of labels or clusters. Refuse 2K, which could mean 2000 or 2 × K classes."""
    if isinstance(value, str) and (match := re.search(r"([\d.]+) ?K", _normalised(value))):
        raise PlacedError(
            f"{match[0]} is ambiguous; write {match[1]}k for thousands; for {match[1]} × K, write "
            "the product, or use l_per_K and clusters_per_K in experiment: compare",
            value,
        )
    return count(value)


def is_infinite(value: Any) -> bool:
    """Return whether a value spells positive infinity, such as inf, .inf or ∞."""
    return str(value).strip().lower().lstrip("+.") in ("inf", "infinite", "infinity", "∞")


def _expanded(value: Any) -> list[Any]:
    """List the numbers of a range, such as 2..80 or 0..5 by 0.25, or else return [value]."""
    if not isinstance(value, str) or len(value) > MAX_LENGTH:
        return [value]
    if not (match := _RANGE.fullmatch(_normalised(value))):
        return [value]
    where = getattr(value, "where", "config")
    first, last, step = (
        _exact(TypedText.at(part or "1", where), whole=False) for part in match.groups()
    )
    if step <= 0 or last < first:
        raise PlacedError(f"the range {value} must rise, by a step above 0", value)
    if (steps := (last - first) // step) >= MAX_RANGE:
        raise PlacedError(f"the range {value} has more than {MAX_RANGE:,} values", value)
    has_step = bool(match[3])
    if not has_step and first + steps != last:
        raise PlacedError(
            f"the range {value} misses its end in steps of 1; give its step, as in "
            f"{value} by {1 / lcm(first.denominator, last.denominator):g}, or {value} by 1",
            value,
        )
    if "K" in match[0]:
        count_beside_K(value)  # refuses the K as ambiguous
    scale = first.denominator * step.denominator
    start, stride = int(first * scale), int(step * scale)
    values = range(start, start + stride * steps + 1, stride)
    return list(values) if scale == 1 else [Fraction(n, scale) for n in values]


def as_sequence(value: Any) -> Sequence[Any] | None:
    """Return the items of a list, tuple, range or array, and None for anything else."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple | range) else None


def items(value: Any, *, always_split: bool = False) -> list[Any]:
    """List a value's items, with its ranges written out. A list needs no brackets: 0.25, 1, 5.

    A text such as 10,000 stays one item, unless `always_split` cuts it at every comma.
    """
    listed = as_sequence(value)
    if listed is None and isinstance(value, str):
        text = value.strip()
        is_one_number = _COMMA_GROUPS.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text)
        if is_one_number and not always_split:
            parts = [text]
        else:
            separator = r",\s+" if ", " in text and not always_split else r"\s*,\s*"
            parts = re.split(separator, text.rstrip(","))
        listed = [TypedText.at(part, getattr(value, "where", "config")) for part in parts]
    values: list[Any] = []
    for item in [value] if listed is None else listed:
        values += _expanded(item)
        if len(values) > MAX_RANGE:
            raise PlacedError(f"the list has more than {MAX_RANGE:,} values", value)
    return values
