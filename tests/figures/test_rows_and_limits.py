"""A list in `plot` gives a row of panels for each quantity, and `xlim` and `ylim` hold in all."""

import json
from pathlib import Path

import numpy as np
import pytest

import sslmc_cli
from sslmc_cli.errors import InputError
from sslmc_cli.pipeline import load
from sslmc_cli.result_table import where
from sslmc_cli.results.loading import load_result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ERROR = {"K": 3, "delta": [1, 2], "l": [1, 3, 6], "nRep": 200, "mismatch": True}
COMPARE = {"experiment": "compare", "K": 2, "delta": 3, "u": 60, "l": [2, 8], "nRep": 3}
COMPARE |= {"methods": ["pcssl", "voting"]}
STOPPING = {"experiment": "stopping", "K": 2, "delta": 2, "nRep": 100}


def place(axis):
    return axis.get_subplotspec().rowspan.start, axis.get_subplotspec().colspan.start


def heights(axis, label):
    (line,) = (line for line in axis.lines if line.get_label() == label)
    return line.get_ydata()


def test_each_quantity_has_a_row_with_its_values():
    result = sslmc_cli.run(ERROR | {"plot": ["excess", "mismatch", "difference"]})
    axes = {place(axis): axis for axis in result.figure.axes}
    assert len(axes) == 6
    for row, key in enumerate(["excess", "mismatch", "gap"]):
        for column, delta in enumerate(ERROR["delta"]):
            expected = where(result.table, delta=delta, method="voting")[key]
            np.testing.assert_array_equal(heights(axes[row, column], "Voting"), expected)
    assert axes[1, 0].get_ylabel() == "probability of a wrong match"
    voting = [line for axis in axes.values() for line in axis.lines if line.get_label() == "Voting"]
    assert not any(line.get_linestyle() == "-" for line in voting)  # one legend serves all rows


def test_rows_keep_their_columns_beside_regions_and_a_colour_bar():
    config = ERROR | {"delta": 1, "bias": [0, 0.1, 0.2, 0.3], "plot": "excess, mismatch"}
    figure = sslmc_cli.run(config | {"regions": True, "width": 7, "xlim": [2, 5]}).figure
    picture, top, bottom, _bar = figure.axes
    assert [place(axis) for axis in (picture, top, bottom)] == [(0, 0), (0, 1), (1, 1)]
    assert top.get_xlim() == bottom.get_xlim() == (2, 5) != picture.get_xlim()
    assert figure.get_figwidth() == 7


def test_an_empty_panel_has_its_neighbours_ranges_and_does_not_stretch_them():
    config = ERROR | {"delta": 1, "bias": [0, 0.1, 0.2, 0.3], "plot": ["difference", "excess"]}
    figure = sslmc_cli.run(config | {"methods": ["pcssl", "voting", "centroid"]}).figure
    empty, neighbour = figure.axes[:2]
    assert [text.get_text() for text in empty.texts] == ["the reference"]
    assert (empty.get_xlim(), empty.get_ylim()) == (neighbour.get_xlim(), neighbour.get_ylim())
    assert neighbour.get_ylim()[1] < 0.2


def test_each_row_shows_the_median_over_mixtures():
    config = ERROR | {"delta": 2, "priors": "random", "mixtures": 3}
    result = sslmc_cli.run(config | {"plot": ["excess", "mismatch"]})
    for axis, key in zip(result.figure.axes, ["excess", "mismatch"], strict=True):
        medians = [np.median(where(result.table, method="voting", l=l)[key]) for l in ERROR["l"]]
        np.testing.assert_allclose(heights(axis, "Voting"), medians)


@pytest.mark.parametrize("sweep", [{}, {"delta": [2, 3], "x": "delta", "l": 4}])
def test_a_comparison_has_a_row_of_errors_and_one_of_gaps(sweep):
    result = sslmc_cli.run(COMPARE | sweep | {"plot": ["error", "difference"]})
    for axis, key in zip(result.figure.axes, ["error", "gap"], strict=True):
        expected = where(result.table, method="voting")[key]
        np.testing.assert_allclose(heights(axis, "Voting"), expected)


@pytest.mark.parametrize(
    ("plot", "stored"), [(["error"], "error"), (["error", "mismatch"], ["error", "mismatch"])]
)
def test_a_manifest_stores_and_replays_the_keys(plot, stored, tmp_path):
    config = ERROR | {"delta": 1, "plot": plot, "ylim": "0, 50%"}
    sslmc_cli.run(config, out=tmp_path)
    (manifest,) = tmp_path.glob("*.json")
    assert json.loads(manifest.read_text())["config"]["plot"] == stored
    assert load(manifest).figure_settings == load(config).figure_settings


@pytest.mark.parametrize(
    "config",
    [
        ERROR,
        COMPARE,
        STOPPING,
        {"experiment": "bounds", "K": 2, "delta": 2, "l": [1, 5], "nRep": 100},
        {"experiment": "castelli_cover", "delta": 2, "l": [1, 2], "u": [5], "nRep": 100},
        {"experiment": "disjoint", "K": 3, "l_max": 5},
        {"experiment": "labels_needed", "K": 2, "delta": [2, 3], "target_excess": 0.1},
        {"experiment": "min_labels", "K": [2, 3]},
        {"experiment": "regions", "K": 2, "delta": 2},
    ],
    ids=lambda config: config.get("experiment", "error"),
)
def test_every_experiment_takes_limits(config):
    figure = sslmc_cli.run(config | {"xlim": [1.5, 4], "ylim": [0.01, 3]}).figure
    panels = [axis for axis in figure.axes if axis.get_subplotspec()]
    assert {(axis.get_xlim(), axis.get_ylim()) for axis in panels} == {((1.5, 4), (0.01, 3))}


def test_the_best_rank_stays_on_top():
    figure = sslmc_cli.run(COMPARE | {"plot": "ranks", "ylim": [0.5, 3]}).figure
    assert figure.axes[0].get_ylim() == (3, 0.5)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (ERROR | {"plot": ["excess", "excess"]}, "plot: excess is listed twice"),
        (ERROR | {"plot": []}, "plot: the list is empty"),
        (ERROR | {"plot": ["excess", "mismatch"], "mismatch": False}, "mismatch is not measured"),
        (ERROR | {"plot": ["excess", "error"], "ylabel": "y"}, "ylabel: one label cannot"),
        (COMPARE | {"plot": ["error", "ranks"]}, "plot: ranks has no panel for each table"),
        (COMPARE | {"plot": "critical_difference", "xlim": [1, 2]}, "remove xlim"),
        (ERROR | {"xlim": 5}, "xlim: expected two numbers"),
        (ERROR | {"xlim": [1, 2, 3]}, "xlim: expected two numbers"),
        (ERROR | {"xlim": [2, 2]}, "xlim: the first number must be below"),
        (ERROR | {"ylim": [0, "inf"]}, "ylim: "),
        (ERROR | {"ylim": [0, 1], "yscale": "log"}, "ylim: the y axis is logarithmic"),
        (ERROR | {"ylim": [0, 1], "x": "u", "u": [10, 20]}, "ylim: the y axis is logarithmic"),
        (STOPPING | {"ylim": [-1, 1]}, "ylim: the y axis is logarithmic"),
        (COMPARE | {"xlim": [0, 9]}, "xlim: the x axis is logarithmic"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_the_run(config, message):
    with pytest.raises(InputError, match=message):
        load(config)


@pytest.mark.parametrize("config", [ERROR, COMPARE, COMPARE | {"u": [40, 60], "x": "u"}])
def test_each_row_can_have_a_y_axis_of_its_own(config, cli):
    axes = {"ylabel": {"error": "Ours"}, "yscale": {"error": "log"}}
    axes["ylim"] = {"error": [0.01, 1], "difference": [-0.5, 0.5]}
    config = config | {"plot": ["error", "difference"]} | axes
    sslmc_cli.run(config, out=".", jobs=1)
    figure = load_result(Path("result.csv")).result.figure
    rows = {place(axis)[0]: axis for axis in figure.axes[::-1]}
    assert [rows[row].get_yscale() for row in (0, 1)] == ["log", "linear"]
    assert [rows[row].get_ylim() for row in (0, 1)] == [(0.01, 1), (-0.5, 0.5)]
    assert rows[0].get_ylabel() == "Ours"
    assert "minus" in rows[1].get_ylabel()
    done = cli("plot", "result.csv", "--format", "svg", "--set", "ylabel={difference: Second row}")
    assert done.status == 0, done.err
    assert "Second row" in Path("result.svg").read_text()
    gap_axis = load_result(Path("result.csv"), {"plot": "difference"}).result.figure.axes[0]
    assert (gap_axis.get_ylim(), "minus" in gap_axis.get_ylabel()) == ((-0.5, 0.5), True)


def test_a_label_does_not_outlive_its_quantity(tmp_path):
    (path := tmp_path / "x.json").write_text(json.dumps(ERROR | {"plot": "error", "ylabel": "P"}))
    labels = [load(path, {"plot": plot}).figure_settings.ylabel for plot in ("error", "mismatch")]
    assert labels == ["P", None]


def test_plan_takes_a_config_with_several_rows(cli):
    config = ERROR | {"plot": ["excess", "error"], "ylabel": {"error": "P"}, "delta": 5}
    Path("x.yaml").write_text(json.dumps(config))
    assert cli("plan", "x.yaml", "--excess", 0.1).status == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ylabel": ["a", "b"]}, "for each row of panels, write {excess: "),
        ({"yscale": "log,linear"}, "for each row of panels, write {excess: "),
        ({"yscale": {"exces": "log"}}, "did you mean excess"),
        ({"plot": ["excess", "error"], "ylim": [0, 1], "yscale": {"error": "log"}}, "at 0"),
        ({"experiment": "bounds", "mismatch": None, "ylim": {"excess": [1, 2]}}, "has no rows"),
        (
            {
                "plot": "difference",
                "learner": "kmeans",
                "u": 50,
                "methods": ["voting", "plurality"],
            },
            "pcssl does not work with these settings; set reference",
        ),
    ],
)
def test_rows_that_cannot_be_drawn_are_refused_before_the_run(settings, message):
    with pytest.raises(InputError, match=message):
        load(ERROR | settings)


def test_a_sweep_of_the_tolerance_shows_what_depends_on_it():
    result = sslmc_cli.run(ERROR | {"delta": 1, "l": 3, "tolerance": [0.02, 0.3], "x": "tolerance"})
    exceeds = where(result.table, method="voting")["exceeds"]
    np.testing.assert_array_equal(heights(result.figure.axes[0], "Voting"), exceeds)
    np.testing.assert_array_equal(result.summary["voting"], exceeds)


def test_the_close_bounds_stay_in_sight_where_no_trial_fails():
    config = {"experiment": "bounds", "K": 3, "delta": 3, "layout": "simplex", "nRep": 100}
    result = sslmc_cli.run(config | {"l": [1, 2, 3, 5, 40], "methods": ["pcssl", "noise_aware"]})
    (axis,), rows = result.figure.axes, where(result.table, method="pcssl")
    assert rows["excess"][-1] == 0
    assert axis.get_ylim()[0] < 10 ** rows["log10_cycle_upper"][-1] < 1e-9
    (bound,) = (line for line in axis.lines if line.get_marker() == "v")
    assert (list(bound.get_xdata()), bound.get_markevery()) == ([1, 2, 3, 5, 40], None)
    assert "no trial failed: below this" in [line.get_label() for line in axis.lines]
