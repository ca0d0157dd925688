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

MAX_RANGE = 200_000
MAX_LENGTH = 100

_SHAPES: dict[type, str] = {list: "a list", dict: "a mapping", type(None): "a blank"}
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


def _plain(value: str) -> str:
    raised = re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", value)
    text = " ".join(unicodedata.normalize("NFKC", raised).split())
    return text.translate(str.maketrans("−–⁄", "--/", "_\u200b"))


def _exact(value: Any, *, whole: bool) -> Fraction:
    if isinstance(value, Real):
        with suppress(ValueError):  # True, inf and nan
            return Fraction(str(value))
    if not isinstance(value, str) or len(value) > MAX_LENGTH:
        shown = _SHAPES.get(type(value)) or quoted(value)
        raise PlacedError(f"expected a number, not {shown}", value)
    text = _plain(value)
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
        thousands = f"{text.replace(',', '')} for thousands, " * bool(_COMMA_GROUPS.fullmatch(text))
        raise PlacedError(
            f"the comma in {text} is ambiguous; write {text.replace(',', '.')} for a decimal, "
            f"{thousands}or [{text.replace(',', ', ')}] for a list",
            value,
        )
    elif whole and re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", text):
        raise PlacedError(
            f"the point in {text} is ambiguous; is it {text.replace('.', '')}?", value
        )
    if not (match := _NUMBER.fullmatch(text)):
        several = len(re.findall(r"[\d.]+", text)) > 1
        mend = "; write a list as [1, 2, 5], and a range as 0..10" * several
        raise PlacedError(f"expected a number, not {quoted(value)}{mend}", value)
    try:
        if match["base"]:
            size = Fraction(match["factor"] or 1) * Fraction(match["base"]) ** int(match["power"])
        else:
            size = (
                Fraction(match["top"]) / Fraction(match["bottom"] or 1) * _SUFFIXES[match["suffix"]]
            )
    except ZeroDivisionError:
        raise PlacedError(f"{text} divides by zero", value) from None
    return -size if match["sign"] == "-" else size


def number(value: Any) -> float:
    exact = (
        Fraction(value) if type(value) is float and isfinite(value) else _exact(value, whole=False)
    )
    if abs(exact) > 1e300:
        raise PlacedError(f"{quoted(value)} is too large", value)
    return float(exact)


def count(value: Any) -> int:
    if type(value) is int:
        return value
    exact = _exact(value, whole=True)
    if exact.denominator != 1:
        raise PlacedError(f"expected a whole number, not {value}", value)
    return int(exact)


def count_beside_K(value: Any) -> int:
    """Of labels or clusters, which are also counted in multiples of K."""
    if isinstance(value, str) and (found := re.search(r"([\d.]+) ?K", _plain(value))):
        raise PlacedError(
            f"{found[0]} is ambiguous; write {found[1]}k for thousands; for {found[1]} × K, write "
            "the product, or use l_per_K and clusters_per_K in experiment: compare",
            value,
        )
    return count(value)


def is_infinite(value: Any) -> bool:
    return str(value).strip().lower().lstrip("+.") in ("inf", "infinite", "infinity", "∞")


def _expanded(value: Any) -> list[Any]:
    if not isinstance(value, str) or len(value) > MAX_LENGTH:
        return [value]
    if not (match := _RANGE.fullmatch(_plain(value))):
        return [value]
    where = getattr(value, "where", "config")
    first, last, step = (
        _exact(TypedText.at(part or "1", where), whole=False) for part in match.groups()
    )
    if step <= 0 or last < first:
        raise PlacedError(f"the range {value} must rise, by a step above 0", value)
    if (steps := (last - first) // step) >= MAX_RANGE:
        raise PlacedError(f"the range {value} has more than {MAX_RANGE:,} values", value)
    if not match[3] and first + steps != last:
        raise PlacedError(
            f"the range {value} misses its end in steps of 1; give its step, as in "
            f"{value} by {1 / lcm(first.denominator, last.denominator):g}, or {value} by 1",
            value,
        )
    if "K" in match[0]:
        count_beside_K(value)  # which refuses it
    scale = first.denominator * step.denominator
    start, stride = int(first * scale), int(step * scale)
    values = range(start, start + stride * steps + 1, stride)
    return list(values) if scale == 1 else [Fraction(n, scale) for n in values]


def as_sequence(value: Any) -> Sequence[Any] | None:
    """The items of a list, tuple, range or array; None for anything else."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple | range) else None


def items(value: Any, *, always_split: bool = False) -> list[Any]:
    """A list with its ranges written out. It may be typed without brackets, as 0.25, 1, 5."""
    listed = as_sequence(value)
    if listed is None and isinstance(value, str):
        text = value.strip()
        one_number = _COMMA_GROUPS.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text)
        separator = r",\s+" if ", " in text and not always_split else r"\s*,\s*"
        parts = [text] if one_number and not always_split else re.split(separator, text.rstrip(","))
        listed = [TypedText.at(part, getattr(value, "where", "config")) for part in parts]
    found: list[Any] = []
    for item in [value] if listed is None else listed:
        found += _expanded(item)
        if len(found) > MAX_RANGE:
            raise PlacedError(f"more than {MAX_RANGE:,} values", value)
    return found
