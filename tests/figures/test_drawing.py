"""What a figure shows is what its table holds."""

import numpy as np
import pytest

import sslmc_cli
from sslmc_cli.tables.table import where

CONFIG = {"K": 3, "delta": [0.5, 2], "l": [0, 1, 3, 6], "nRep": 2000}
TITLES = {"pcssl": "PC_SSL", "voting": "Voting", "predictive": "Predictive"}


def drawn(axis, title):
    """The line with this title, and the band in its colour, as x, y, low and high."""
    from matplotlib.colors import to_rgb

    (line,) = (line for line in axis.lines if line.get_label() == title)
    colour = to_rgb(line.get_color())
    (band,) = (band for band in axis.collections if to_rgb(band.get_facecolor()[0]) == colour)
    corners = band.get_paths()[0].vertices
    heights = [corners[corners[:, 0] == x, 1] for x in line.get_xdata()]
    return line.get_xdata(), line.get_ydata(), [*map(min, heights)], [*map(max, heights)]


def interval(rows, plot):
    if plot == "difference":
        return rows["gap"] + np.multiply.outer([0, -1.96, 1.96], rows["gap_stderr"])
    least = rows["bayes_error"] if plot == "error" else 0
    return rows[plot], least + rows["excess_low"], least + rows["excess_high"]


@pytest.mark.parametrize("plot", ["excess", "error", "difference"])
def test_lines_and_bands_are_the_tables(plot):
    result = sslmc_cli.run(CONFIG | {"methods": list(TITLES), "plot": plot})
    for axis, delta in zip(result.figure.axes, CONFIG["delta"], strict=True):
        assert f"δ = {delta}" in axis.get_title()
        for method in set(TITLES) - ({"pcssl"} if plot == "difference" else set()):
            rows = where(result.table, delta=delta, method=method)
            expected = [rows["l"], *interval(rows, plot)]
            np.testing.assert_allclose(drawn(axis, TITLES[method]), expected, atol=1e-11)


def test_the_legend_shows_each_rule_as_it_is_drawn():
    figure = sslmc_cli.run(CONFIG | {"methods": list(TITLES)}).figure
    (legend,) = figure.legends
    shown = {
        text.get_text(): handle.get_color()
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    }
    lines = {line.get_label(): line.get_color() for line in figure.axes[0].lines}
    assert [shown[title] for title in TITLES.values()] == [lines[t] for t in TITLES.values()]
    assert len({shown[title] for title in TITLES.values()}) == 3
