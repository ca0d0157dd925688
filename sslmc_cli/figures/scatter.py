"""A labelled table in two dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.figures import style
from sslmc_cli.figures.text import literal
from sslmc_cli.models.arrays import Array, Indices

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 5000
MOST_IN_LEGEND = 20
MARKERS = "os^vDP*"


def rows_to_draw(labelled: Array) -> Indices:
    """A sample of the labelled rows, and one of the others."""
    order = np.random.default_rng(0).permutation(len(labelled))
    return np.concatenate([order[own[order]][:MOST_POINTS] for own in (labelled, ~labelled)])


def draw_rows(Z: Array, predicted: Array, labelled: Array, classes: Sequence[str]) -> "Figure":
    """Centred rows on their first two principal axes. predicted is "" where the model abstains."""
    from sslmc_cli.figures import panels  # it loads matplotlib, which only --plot needs

    directions = np.linalg.eigh(Z.T @ Z)[1][:, ::-1][:, :2]
    x, y = np.column_stack([Z @ directions, np.zeros(len(Z))]).T[:2]
    with style.styled():
        figure, (axis,) = panels.titled([""])
        entries = []
        for place, name in enumerate([*classes, ""]):
            own, marker = predicted == name, MARKERS[place % len(MARKERS)] if name else "X"
            marks: style.Line = {
                "marker": marker,
                "color": style.COLOURS[place % len(style.COLOURS)] if name else "0.6",
            }
            marked = own & labelled
            dots = axis.scatter(x[own], y[own], s=12, alpha=0.55, linewidths=0, **marks)
            axis.scatter(x[marked], y[marked], s=55, edgecolors="black", zorder=3, **marks)
            if own.any():
                entries.append((dots, name[:30] or "abstained"))
        entries = entries[:MOST_IN_LEGEND]
        entries.append((axis.scatter([], [], s=55, color="white", edgecolors="black"), "labelled"))
        legend = figure.legend(
            [dots for dots, _ in entries], ["name"] * len(entries), loc="outside right upper"
        )
        for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(literal(name))
        axis.set(xlabel="first principal component", ylabel="second principal component")
    return figure
