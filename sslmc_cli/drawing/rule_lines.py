"""How each rule is drawn."""

from collections.abc import Iterable

from sslmc_cli.output.style import BLUE, GREEN, ORANGE, Line
from sslmc_cli.rules import RULES
from sslmc_cli.rules.base import Rule

Lines = dict[str, Line]  # by the name of the rule

STROKES: tuple[Line, ...] = (
    {"color": "black", "linestyle": "-"},
    {"color": ORANGE, "linestyle": (0, (4, 1.5)), "zorder": 2.5},
    {"color": BLUE, "linestyle": (0, (5, 1.2, 1, 1.2))},
    {"color": GREEN, "linestyle": (0, (1.2, 1.2)), "zorder": 2.6},
    {"color": "#CC79A7", "linestyle": (0, (8, 2))},
    {"color": "#D55E00", "linestyle": (0, (3, 1.2, 1, 1.2, 1, 1.2))},
    {"color": "#56B4E9", "linestyle": (0, (2.5, 1.2))},
    {"color": "#332288", "linestyle": (0, (6, 1.2, 2.5, 1.2))},
    {"color": "#999933", "linestyle": (0, (1, 2.5))},
)


def rule_lines(rules: Iterable[Rule]) -> Lines:
    """A built-in rule looks the same in every figure. Users' own take the strokes left over."""
    drawn = {rule.name: rule for rule in rules}
    kept = {name: place for place, name in enumerate(RULES) if name in drawn}
    order = [*range(len(RULES), len(STROKES)), *range(len(RULES))]
    spare = [place for place in order if place not in kept.values()] or order
    own = [name for name in drawn if name not in kept]
    places = kept | {name: spare[n % len(spare)] for n, name in enumerate(own)}
    return {
        name: STROKES[places[name] % len(STROKES)] | {"label": rule.title}
        for name, rule in drawn.items()
    }
