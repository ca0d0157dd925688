"""How each rule is drawn."""

from collections.abc import Iterable

from sslmc_cli.figures.cases import Curves
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.panels import group
from sslmc_cli.figures.style import Line, stroke
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import Rule

Lines = dict[str, Line]  # by the name of the rule

# Each goes with the colour at the same place in the style's cycle.
STROKES: tuple[Line, ...] = (
    {"linestyle": "-"},
    {"linestyle": (0, (4, 1.5)), "zorder": 2.5},
    {"linestyle": (0, (5, 1.2, 1, 1.2))},
    {"linestyle": (0, (1.2, 1.2)), "zorder": 2.6},
    {"linestyle": (0, (8, 2))},
    {"linestyle": (0, (3, 1.2, 1, 1.2, 1, 1.2))},
    {"linestyle": (0, (2.5, 1.2))},
    {"linestyle": (0, (6, 1.2, 2.5, 1.2))},
    {"linestyle": (0, (1, 2.5))},
)
SAMPLING_DASHES = {"random": "-", "per_class": (0, (4, 1.5)), "per_region": (0, (1.2, 1.2))}


def rule_lines(rules: Iterable[Rule], look: Look) -> Lines:
    """A built-in rule looks the same in every figure. Users' own take the strokes left over."""
    drawn = {rule.name: rule for rule in rules}
    kept = {name: place for place, name in enumerate(RULES) if name in drawn}
    order = [*range(len(RULES), len(STROKES)), *range(len(RULES))]
    spare = [place for place in order if place not in kept.values()] or order
    own = [name for name in drawn if name not in kept]
    places = kept | {name: spare[n % len(spare)] for n, name in enumerate(own)}
    return {
        name: STROKES[places[name] % len(STROKES)]
        | stroke(places[name])
        | {"label": look.text(rule.title)}
        for name, rule in drawn.items()
    }


def compared_sampling(curves: Curves) -> list[str]:
    """["sampling"] if some cases differ in that alone, and so can share a panel."""
    return ["sampling"] if len(group(curves, ["sampling"])) < len(curves) else []


def with_sampling(lines: Lines, method: str, sampling: str) -> Line:
    """The dash stands for the sampling. So does the colour, unless it tells rules apart."""
    line = lines[method] | {"linestyle": SAMPLING_DASHES[sampling]}
    if len(lines) == 1:
        line["color"] = stroke(list(SAMPLING_DASHES).index(sampling))["color"]
    return line | {"label": f"{line['label']}, {sampling.replace('_', ' ')}"}
