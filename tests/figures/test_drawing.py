"""What a figure shows is what its table holds."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import sslmc_cli
from sslmc_cli.comparison.intervals import trial_gap_interval
from sslmc_cli.figures.stopping import ARROW
from sslmc_cli.result_table import where

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CONFIG = {"K": 3, "delta": [0.5, 2], "l": [0, 1, 3, 6], "nRep": 2000}
TITLES = {"pcssl": "PC_SSL", "voting": "Voting", "predictive": "Predictive"}


def drawn(axis, title):
    """The line with this title, and the band or bars in its colour, as x, y, low and high."""
    (line,) = (line for line in axis.lines if line.get_label() == title)
    colour = to_rgb(line.get_color())
    (band,) = (
        band
        for band in axis.collections
        if to_rgb([*band.get_facecolor(), *band.get_edgecolor()][0]) == colour
    )
    corners = np.vstack([path.vertices for path in band.get_paths()])
    heights = [corners[corners[:, 0] == x, 1] for x in line.get_xdata()]
    return line.get_xdata(), line.get_ydata(), [*map(min, heights)], [*map(max, heights)]


def interval(rows, plot):
    if plot == "difference":
        ends = trial_gap_interval(rows, 1 - rows["bayes_error"][0])
        return rows["gap"], *np.where(rows["l"] > 0, ends, 0)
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
    figure = sslmc_cli.run(CONFIG | {"methods": list(TITLES), "bands": "none"}).figure
    (legend,) = figure.legends
    shown = {
        text.get_text(): handle.get_color()
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    }
    lines = {line.get_label(): line.get_color() for line in figure.axes[0].lines}
    assert [shown[title] for title in TITLES.values()] == [lines[t] for t in TITLES.values()]
    assert len({shown[title] for title in TITLES.values()}) == 3


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_bounds_say_whose_they_are():
    config = {"experiment": "bounds", "K": 2, "delta": 1, "l_max": 4, "nRep": 200}
    result = sslmc_cli.run(config | {"methods": "predictive"})
    lines = {line.get_label(): line for line in result.figure.axes[0].lines}
    bounds = [label for label in lines if "Theorem" in label]
    assert len(bounds) == 3
    assert lines["Predictive's cycle bound"].get_color() == lines["Predictive"].get_color()
    assert "swap bound, for any rule" in lines
    for label in bounds:
        assert label.startswith("PC_SSL's")
        assert lines[label].get_color() != lines["Predictive"].get_color()
    assert set(result.table["bounds_of"]) == {"pcssl"}


def test_real_data_shows_each_error_above_its_floor():
    clusters = {"data": "sklearn:iris", "learner": "kmeans", "clusters": [3, 6], "fits": 3}
    samplings = {"random": "Plurality, random", "least_sure": "Plurality, least sure"}
    labels = {"sampling": [*samplings], "methods": "plurality", "l": [3, 6, 12], "nRep": 90}
    result = sslmc_cli.run(clusters | labels)
    figure = result.figure
    assert figure.get_suptitle() == "iris, K = 3, k-means"
    assert [axis.get_title() for axis in figure.axes] == ["(a) 3 clusters", "(b) 6 clusters"]
    assert legend(figure) == [*samplings.values(), "floor: the best naming", "95% interval"]
    assert figure.axes[0].get_ylim() == figure.axes[1].get_ylim()
    for axis, count in zip(figure.axes, [3, 6], strict=True):
        for sampling, title in samplings.items():
            rows = where(result.table, clusters=count, sampling=sampling)
            expected = [rows[key] for key in ("l", "error", "error_low", "error_high")]
            np.testing.assert_allclose(drawn(axis, title), expected)
            assert axis.lines[-1].get_ydata()[0] == rows["floor"][0]


def test_a_users_chooser_shares_the_panel_of_the_built_in_ones():
    def _first(sets, pool):
        return np.zeros(len(pool.x), int)

    config = {"K": 3, "delta": 1, "l": [1, 3], "nRep": 50, "pool": 5}
    result = sslmc_cli.run(config | {"sampling": ["random", "informative", _first]})
    (axis,) = result.figure.axes
    curves = {line.get_label(): line for line in axis.lines[:6]}
    assert len({(line.get_color(), line.get_marker()) for line in curves.values()}) == 6
    assert set(curves) <= set(legend(result.figure))
    expected = where(result.table, sampling="_first", method="voting")["excess"]
    assert list(curves["Voting, _first"].get_ydata()) == list(expected)


def points(axis, marker):
    lines = [line for line in axis.lines if line.get_marker() == marker]
    return np.concatenate([line.get_xydata() for line in lines])


def test_stopping_shows_the_mismatch_reached_beside_the_one_promised():
    config = {"experiment": "stopping", "K": 3, "delta": 1, "nRep": 300, "confidence": [0.9, 0.6]}
    result = sslmc_cli.run(config | {"sampling": ["random", "per_region"]})
    (axis,) = result.figure.axes
    assert legend(result.figure) == [
        "random",
        "per region",
        "promised, 1 − confidence",
        "95% interval",
    ]
    promised = []
    for sampling in ("random", "per_region"):
        rows = {key: values[::-1] for key, values in where(result.table, sampling=sampling).items()}
        (line,) = (line for line in axis.lines if line.get_label() == sampling.replace("_", " "))
        np.testing.assert_allclose(line.get_xydata().T, [rows["labels"], rows["mismatch"]])
        promised += zip(rows["labels"], [0.4, 0.1], strict=True)
    np.testing.assert_allclose(points(axis, "s"), promised)


def test_stopping_marks_no_wrong_match_and_trials_that_were_capped():
    config = {"experiment": "stopping", "K": 2, "delta": [9, 0.2], "nRep": 100, "l_max": 5}
    result = sslmc_cli.run(config)
    (easy, hard), table = result.figure.axes, result.table
    assert (table["mismatch"][0], table["capped"][0], table["capped"][1]) == (0, 0, 1)
    np.testing.assert_allclose(points(easy, "v"), [[table["labels"][0], table["mismatch_high"][0]]])
    np.testing.assert_allclose(points(hard, ARROW), [[5, table["mismatch"][1]]])
    assert not len(points(easy, ARROW)) + len(points(hard, "v"))
    assert (
        easy.get_ylim()[0] < table["mismatch_high"][0] < table["mismatch"][1] < hard.get_ylim()[1]
    )
