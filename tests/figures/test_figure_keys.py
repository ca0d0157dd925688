"""The keys of the figure and the cases' names hold in every experiment."""

import pickle
import warnings
from io import BytesIO
from itertools import combinations
from math import inf

import matplotlib
import numpy as np
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from support import majority

import sslmc_cli
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.figures.text import wrapped
from sslmc_cli.pipeline import load
from sslmc_cli.result_table import where
from sslmc_cli.results.result import Result, figure_files

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"K": 3, "delta": 1, "l_max": 4, "nRep": 200}
COMPARED = {"K": 2, "methods": "em", "fits": 2, "nRep": 2}
# For each experiment and view: what two cases share, and how they differ.
PAIRS = {
    "error": (SMALL, "delta", [1, 2]),
    "error along delta": (SMALL | {"x": "delta"}, "delta", [1, 2]),
    "bounds": (SMALL, "delta", [1, 2]),
    "castelli_cover": ({"l": [1, 4], "u": 20, "nRep": 50}, "delta", [1, 2]),
    "compare": (COMPARED, "delta", [1, 2]),
    "disjoint": ({"l_max": 4}, "K", [2, 3]),
    "labels_needed": ({"K": 2, "target_excess": 0.2, "nRep": 50}, "delta", [2, 3]),
    "min_labels": ({}, "K", [3, 4]),
    "min_labels along eta": ({"K": 3}, "eta", [0.2, 0.6]),
    "min_labels sampled": ({"samples": 50, "bins": 3}, "K", [3, 4]),
    "regions": ({"K": 2}, "delta", [1, 2]),
    "stopping": ({"K": 2, "nRep": 50}, "delta", [1, 2]),
}


def figure_of(**config):
    return sslmc_cli.run(SMALL | config).figure


def visible(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def words(figure):
    return " ".join(text.get_text() for text in visible(figure)).replace("\n", " ")


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_every_experiment_is_tried():
    assert {view.split()[0] for view in PAIRS} == set(EXPERIMENTS)


@pytest.mark.parametrize("view", PAIRS)
def test_no_key_or_name_is_ignored(view):
    shared, key, values = PAIRS[view]
    cases = [{key: values[0], "name": "_first"}, {key: values[1], "name": "$2 $b"}]
    figure_settings = {
        "title": "Top",
        "xlabel": "Across",
        "ylabel": "Up",
        "xscale": "log",
        "yscale": "log",
    }
    config = (
        shared | figure_settings | {"experiment": view.split()[0], "cases": cases, "width": 3.3}
    )
    figure = sslmc_cli.run(config).figure
    for text in ("Top", "Across", "Up", "_first", r"\$2 \$b"):
        assert text in words(figure)
    assert figure.get_figwidth() == 3.3
    assert figure.axes[0].get_xscale() in ("log", "symlog")
    assert figure.axes[0].get_yscale() == "log"


@pytest.mark.parametrize("view", ["disjoint", "min_labels", "min_labels along eta"])
def test_a_name_that_all_cases_share_is_the_title(view):
    shared, key, values = PAIRS[view]
    config = shared | {"experiment": view.split()[0], key: values, "name": r"$\ell$", "math": True}
    assert sslmc_cli.run(config).figure.axes[0].get_title() == r"$\ell$"


@pytest.mark.parametrize(("width", "columns"), [(3.3, 1), (7, 3)])
def test_at_a_given_width_text_is_legible_inside_the_page_and_apart(width, columns):
    long = "A RATHER LONG NAME FOR A CASE, which needs more than one line"
    cases = [{"delta": delta, "name": f"{long} {delta}"} for delta in (1, 2, 3)]
    rules = ["voting", "pcssl", "predictive", "centroid", "supervised"]
    figure = figure_of(width=width, cases=cases, methods=rules, title=long, plot="difference")
    figure.draw_without_rendering()
    assert figure.axes[0].get_gridspec().ncols == columns
    assert min(text.get_fontsize() for text in visible(figure)) >= 8
    parts = [*figure.texts, *figure.legends]
    parts += [
        t for a in figure.axes for t in (a.title, a.xaxis.label, a.yaxis.label) if t.get_text()
    ]
    boxes = [part.get_window_extent() for part in parts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.get_points())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def assert_readable(figure):
    """No label leaves the page, and no tick's label touches the next."""
    figure.draw_without_rendering()
    for axis in figure.axes:
        for text in (axis.title, axis.xaxis.label, axis.yaxis.label, *figure.legends):
            assert all(figure.bbox.contains(*at) for at in text.get_window_extent().get_points())
        low, high = axis.get_xlim()
        ticks = [
            t for t in axis.get_xticklabels(which="both") if low <= t.get_position()[0] <= high
        ]
        boxes = [tick.get_window_extent() for tick in ticks if tick.get_text()]
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


ALONG_U = {"delta": 4, "l_max": None, "l": [2, 5], "u": [20, 200, inf], "x": "u", "nRep": 8}


@pytest.mark.parametrize(
    "config",
    [
        {"x": "delta", "delta": [1, 2], "methods": "noise_aware", "plot": "difference"},
        ALONG_U | {"methods": "pcssl"},
        {"experiment": "stopping", "l_max": 20},
    ],
    ids=["difference", "u", "stopping"],
)
def test_labels_are_whole_at_the_least_width(config):
    assert_readable(figure_of(width=2, **config))


def test_along_u_each_of_three_rules_has_a_panel():
    figure = figure_of(**ALONG_U, methods=["voting", "pcssl", "centroid"])
    panels = figure.axes[:-1]  # the last is the colour bar
    assert [axis.get_title().split()[-1] for axis in panels] == ["Voting", "PC_SSL", "Centroid"]
    assert len({axis.get_ylim() for axis in panels}) == 1
    assert_readable(figure)
    assert [tick.get_text() for tick in panels[0].get_xticklabels()] == ["20", "50", "100", "200"]


def test_lines_break_outside_formulas_and_lose_nothing():
    text = r"costs \$5 where $a + b + c + d + e + f$ and δ = 0.25 " + "x" * 30
    lines = wrapped(text, 1, FontProperties(size=9)).split("\n")
    assert len(lines) > 4
    assert any("$a + b + c + d + e + f$" in line for line in lines)
    assert any("δ = 0.25" in line for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("math", [False, True])
def test_text_is_mathematics_only_if_asked(math):
    figure = figure_of(math=math, **dict.fromkeys(["title", "name", "xlabel", "ylabel"], r"$\ell$"))
    axis = figure.axes[0]
    texts = [figure.get_suptitle(), axis.get_title(), axis.get_xlabel(), axis.get_ylabel()]
    assert [is_math_text(text) for text in texts] == [math] * 4


@pytest.mark.parametrize("key", ["title", "xlabel", "ylabel", "name"])
@pytest.mark.parametrize("formula", [r"$\foo$", "$x^$", r"$\ell", "$a\nb$"])
def test_a_bad_formula_is_refused_before_anything_runs(key, formula):
    with pytest.raises(ValueError, match=f"{key}: .*(does not parse|not closed)"):
        load(SMALL | {key: formula, "math": True})
    load(SMALL | {key: formula})


def test_text_that_is_added_later_is_matplotlibs():
    figure = figure_of(title="$1", name="$2", xlabel="$3", ylabel="$4")
    axis = figure.axes[0]
    for add in (figure.suptitle, axis.set_title, axis.set_xlabel, axis.set_ylabel):
        assert add(r"$\delta$").get_parse_math()


@pytest.mark.parametrize("name", ["_private", "<lambda>", r"$\foo$"])
def test_a_rules_name_is_text_in_the_legend_and_the_label(name):
    def rule(sets):
        return majority(sets)

    rule.__name__ = name
    figure, drawn = figure_of(methods=[rule], plot="difference"), name.replace("$", r"\$")
    assert legend(figure)[0] == drawn
    assert figure.axes[0].get_ylabel().startswith(f"{drawn}'s")
    figure.savefig(BytesIO())


@pytest.mark.parametrize(
    ("key", "values"),
    [("delta", [2, 0.5, 1]), ("label_noise", [0, 0.1, 0.3]), ("K", [7, 8, 9]), ("bias", [0, 1, 2])],
)
def test_a_swept_number_gives_one_curve_for_each_rule(key, values):
    result = sslmc_cli.run(SMALL | {"l_max": None, "l": 4, key: values, "x": key})
    (axis,) = result.figure.axes
    assert "$l$ = 4" in axis.get_title()
    for line, method in zip(axis.lines, ["voting", "pcssl"], strict=True):
        rows = where(result.table, method=method)
        assert list(line.get_xdata()) == sorted(values)
        assert list(line.get_ydata()) == list(rows["excess"][np.argsort(values)])


def test_other_sweeps_stay_apart_in_panels():
    figure = figure_of(l_max=None, l=4, delta=[1, 2], nRep=[50, 60], x="δ")
    assert ["trials = 50" in axis.get_title() for axis in figure.axes] == [True, False]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"x": "delta", "K": [2, 3]}, "delta has one value only; give it a list, or choose from K"),
        ({"x": "ties"}, "not one of the choices"),
        ({"plot": "mismatch"}, "run with mismatch: true"),
        ({"plot": "mismatch", "mismatch": True, "methods": "supervised"}, "matches classes"),
        ({"width": 84}, "width: 84 is past the limit"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_mend(config, message):
    with pytest.raises(ValueError, match=message):
        load(SMALL | config)


def test_mismatch_is_drawn_for_the_rules_that_match():
    config = {"mismatch": True, "plot": "mismatch", "methods": ["pcssl", "supervised"]}
    result = sslmc_cli.run(SMALL | config)
    expected = where(result.table, method="pcssl")["mismatch"]
    assert list(result.figure.axes[0].lines[0].get_ydata()) == list(expected)
    assert result.figure_notes == [
        "supervised does not match classes to clusters, so the figure leaves it out"
    ]


def test_samplings_share_a_panel():
    result = sslmc_cli.run(SMALL | {"sampling": ["random", "per_region"], "methods": "pcssl"})
    (axis,) = result.figure.axes
    assert legend(result.figure)[:2] == ["PC_SSL, random", "PC_SSL, per region"]
    assert axis.lines[0].get_linestyle() != axis.lines[1].get_linestyle()
    expected = where(result.table, sampling="per_region")["excess"]
    assert list(axis.lines[1].get_ydata()) == list(expected)


def test_cases_that_differ_only_in_their_rules_share_a_panel():
    figure = figure_of(methods=[["voting"], ["predictive"]])
    assert set(legend(figure)[:2]) == {"Voting", "Predictive"}


def test_a_panel_with_nothing_to_show_stays_empty():
    figure = figure_of(plot="difference", cases=[{"methods": "pcssl", "delta": 2}, {}])
    assert [len(axis.collections) for axis in figure.axes] == [0, 2]  # one is the legend's


def test_a_fraction_is_short_in_a_title():
    assert figure_of(delta="1/3").axes[0].get_title() == "K = 3, δ = 0.33333"


def test_a_single_point_has_its_bar():
    result = sslmc_cli.run(SMALL | {"l_max": None, "l": 3, "methods": "pcssl"})
    (bar,) = result.figure.axes[0].collections[0].get_segments()
    ends = [result.table[end][0] for end in ("excess_low", "excess_high")]
    np.testing.assert_allclose(bar, [[3, ends[0]], [3, ends[1]]])


def test_an_interval_down_to_0_does_not_stretch_a_log_axis():
    result = sslmc_cli.run(SMALL | {"delta": 6, "l_max": 30, "yscale": "log"})
    table, (low, high) = result.table, result.figure.axes[0].get_ylim()
    assert table["excess_low"].min() == 0
    shown = np.append(table["excess"][table["excess"] > 0], table["excess_high"])
    assert shown.min() / 10 < low < shown.min() < shown.max() < high


def test_named_panels_still_say_K_and_l_K():
    cases = [{"delta": 1, "name": "Hard"}, {"delta": 5, "name": "Easy"}]
    figure = figure_of(K=4, l_max=6, cases=cases)
    assert (figure.get_suptitle(), legend(figure)[-2]) == ("$K$ = 4 classes", "$l_K$ = 4.33")
    assert figure_of(cases=cases, title="").get_suptitle() == ""
    assert [a.texts[0].get_text() for a in figure_of(K=[2, 3]).axes] == ["$l_K$ = 1", "$l_K$ = 2.5"]


@pytest.mark.parametrize(
    ("config", "note"),
    [
        ({"title": "δ ü 漢"}, "font lacks 漢 (U+6F22),"),
        ({"xlabel": r"$\ell$ 漢", "math": True}, "font lacks 漢 (U+6F22),"),
        ({"methods": "predictive", "plot": "difference", "yscale": "log"}, "values below 0"),
        ({"l_max": None, "l": 3, "delta": [1, 2, 3, 4]}, "set x: delta to draw curves"),
    ],
)
def test_what_a_figure_cannot_show_gets_a_note(config, note):
    result = sslmc_cli.run(SMALL | config)
    assert note in result.figure_notes[0]
    with pytest.warns(UserWarning, match=note[:10]):
        _ = result.figure


def test_drawing_leaves_matplotlib_as_it_was_and_repeats_after_pickling():
    result = sslmc_cli.run(SMALL | {"title": "δ ü ≤"})
    copy = pickle.loads(pickle.dumps(Result(result._config, result.table)))
    with matplotlib.rc_context({"font.size": 20}):
        before = dict(matplotlib.rcParams.copy().items()), list(warnings.filters)
        files = figure_files(result, "x", ["png", "pdf"])
        assert (dict(matplotlib.rcParams.copy().items()), warnings.filters) == before
    assert result.figure_notes == []
    assert result.figure.get_constrained_layout()  # so a title that is added finds room
    assert figure_files(copy, "x", ["pdf"])["x.pdf"] == files["x.pdf"]
    assert b"/FontFile2" in files["x.pdf"]
    assert b"/Type3" not in files["x.pdf"]
