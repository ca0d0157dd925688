"""Draw a labelled table's rows in two dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.figures import style
from sslmc_cli.figures.text import literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 5000
MOST_IN_LEGEND = 20
LONGEST_NAME = 30  # characters of a class's name in the legend
MARKERS = "os^vDP*"


def rows_to_draw(labelled: Array) -> Indices:
    """Sample up to MOST_POINTS labelled rows, and as many others. labelled is a mask of rows."""
    order = np.random.default_rng(0).permutation(len(labelled))
    return np.concatenate([order[mask[order]][:MOST_POINTS] for mask in (labelled, ~labelled)])


def draw_rows(Z: Array, predicted: Array, labelled: Array, classes: Sequence[str]) -> "Figure":
    """Draw the centred rows Z on their first two principal axes, coloured by predicted class.

    predicted is "" where the model abstains. The rows in the mask labelled get larger markers.
    """
    from sslmc_cli.figures import panels  # it loads matplotlib, which only --plot needs

    directions = np.linalg.eigh(Z.T @ Z)[1][:, ::-1][:, :2]
    x, y = np.column_stack([Z @ directions, np.zeros(len(Z))]).T[:2]
    with style.styled():
        figure, (axis,) = panels.titled([""])
        entries = []
        for index, name in enumerate([*classes, ""]):
            in_class = predicted == name
            marker = MARKERS[index % len(MARKERS)] if name else "X"
            marks: style.Line = {
                "marker": marker,
                "color": style.COLOURS[index % len(style.COLOURS)] if name else "0.6",
            }
            labelled_in_class = in_class & labelled
            dots = axis.scatter(x[in_class], y[in_class], s=12, alpha=0.55, linewidths=0, **marks)
            axis.scatter(
                x[labelled_in_class],
                y[labelled_in_class],
                s=55,
                edgecolors="black",
                zorder=3,
                **marks,
            )
            if in_class.any():
                entries.append((dots, name[:LONGEST_NAME] or "abstained"))
        entries = entries[:MOST_IN_LEGEND]
        entries.append((axis.scatter([], [], s=55, color="white", edgecolors="black"), "labelled"))
        # The names are set afterwards, since matplotlib skips a label that starts with _.
        legend = figure.legend(
            [dots for dots, _ in entries], ["name"] * len(entries), loc="outside right upper"
        )
        for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(literal(name))
        axis.set(xlabel="first principal component", ylabel="second principal component")
    return figure
