"""Families of mixtures: layout, dimensions, priors: random and mixtures."""

import json
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from support import assert_close, assert_same_curves

import sslmc_cli
from sslmc_cli.comparison.medians import median_rows
from sslmc_cli.config import resolve
from sslmc_cli.models import layouts
from sslmc_cli.models.families import mixture_of
from sslmc_cli.models.spec import build
from sslmc_cli.pipeline import load
from sslmc_cli.result_table import where
from sslmc_cli.results.loading import load_result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PRIORS = {"K": 3, "delta": 2, "priors": "random", "mixtures": 5}  # on the line, which is quick
# From the plain trials of a separate program: K = 4, δ = 2, at l = 2, 5 and 10.
SIMPLEX_BAYES_ERROR, SIMPLEX_STDERR = 0.32222, 0.0004
SIMPLEX_EXCESS = {"pcssl": [0.27657, 0.12842, 0.03514], "voting": [0.29409, 0.18447, 0.088766]}


def run(config, **options):
    return sslmc_cli.run(config, jobs=1, **options)


def specs(**config):
    return [case.spec for case in load({"l": 1} | config).cases]


def legend(result):
    return [text.get_text() for text in result.figure.legends[0].get_texts()]


def test_a_simplex_has_equal_sides():
    for K, d in [(2, 1), (3, 2), (6, 5), (4, 9)]:
        assert pdist(layouts.unit_means("simplex", K, d, 0, 1)) == pytest.approx(1)


def test_random_means_and_priors_have_the_stated_laws():
    means = np.array([layouts.unit_means("random", 3, 5, 0, n) for n in range(1, 1001)])
    assert stats.kstest(means.ravel() * np.sqrt(2 * 5), "norm").pvalue > 1e-3
    assert stats.kstest(means.ravel() * np.sqrt(5), "norm").pvalue < 1e-6  # the control
    squares = np.square(means[:, 0] - means[:, 1]).sum(axis=1)
    assert_close(squares.mean(), stats.sem(squares), 1)
    first_priors = [layouts.random_priors(4, 0, n)[0] for n in range(1, 1001)]
    assert stats.kstest(first_priors, stats.beta(1, 3).cdf).pvalue > 1e-3


def test_the_draws_are_pinned():
    """Stored manifests name a mixture by its seed and its number alone."""
    assert layouts.unit_means("random", 2, 2, 0, 1)[0] == pytest.approx(
        [-0.0477245543, -0.0232530099], abs=1e-9
    )
    assert layouts.random_priors(2, 0, 1)[0] == pytest.approx(0.1524717533, abs=1e-9)


def test_a_draw_depends_only_on_seed_number_K_and_d():
    family = {"K": 3, "delta": 1, "layout": "random", "priors": "random", "mixtures": 2}
    first, second = specs(**family)
    assert first != second
    assert specs(**family | {"mixtures": 4})[:2] == [first, second]
    assert specs(**family, mixture=2) == [second]
    assert specs(**family, seed=1)[0] != first
    stretched = specs(**family | {"delta": 3, "priors": None})[0]
    assert build(stretched).centres == pytest.approx(3 * build(first).centres)


def test_a_line_in_several_dimensions_is_the_papers_line():
    config = {"priors": [0.5, 0.3, 0.2], "delta": 3, "sigma": 2, "l": [1, 4, 12], "nRep": 4000}
    config["sampling"] = ["random", "per_region"]
    line, embedded = run(config).table, run(config | {"dimensions": 6}).table
    assert_same_curves(line, embedded)
    assert embedded["bayes_error"] == pytest.approx(line["bayes_error"], abs=1e-9)


@pytest.mark.parametrize("dimensions", [None, 12])
def test_a_simplex_has_the_reference_excess_whatever_the_noise(dimensions):
    config = {"K": 4, "delta": 2, "layout": "simplex", "l": [2, 5, 10]}
    table = run(config | {"dimensions": dimensions}).table
    assert table["bayes_error"] == pytest.approx(SIMPLEX_BAYES_ERROR, abs=3e-4)
    for method, excess in SIMPLEX_EXCESS.items():
        rows = where(table, method=method)
        assert_close(rows["excess"], rows["stderr"], excess, SIMPLEX_STDERR)


def test_a_random_mixture_agrees_with_plain_counting():
    config = {"K": 3, "delta": 4, "sigma": 2, "layout": "random", "dimensions": 4, "l": 4}
    config |= {"priors": "random", "methods": "pcssl"}
    (spec,) = specs(**config)
    model, naive = build(spec), mixture_of(spec.components, np.array(spec.priors))
    rng, trials, orders = np.random.default_rng(0), 20_000, np.array([*permutations(range(3))])
    classes, x = naive.draw(rng, (5, trials))  # four labels, and a point to classify
    scores = naive.log_joint(x)
    assert model.log_joint(x) == pytest.approx(scores, abs=1e-9)
    totals = [np.take_along_axis(scores, o[classes][None], 0)[0, :4].sum(axis=0) for o in orders]
    best = orders[np.argmax(totals + 1e-9 * rng.random((6, trials)), axis=0)]
    is_wrong = best[np.arange(trials), classes[4]] != scores[:, 4].argmax(axis=0)
    table = run(config).table
    assert_close(table["error"], table["stderr"], is_wrong.mean(), stats.sem(is_wrong))


def test_points_drawn_in_a_region_lie_there_and_keep_their_noise():
    model = build(specs(K=3, delta=4, sigma=2, layout="simplex", dimensions=5)[0])
    regions = np.arange(3000).reshape(1, -1) % 3
    _, x = model.draw_in_regions(model, regions, np.random.default_rng(0))
    assert np.array_equal(model.log_joint(x).argmax(axis=0), regions)
    assert stats.kstest(x[..., 2:].ravel() / 2, "norm").pvalue > 1e-3


def test_bias_is_in_the_configs_units_on_a_random_line():
    config = {"K": 2, "layout": "random", "dimensions": 1, "l": 3, "nRep": 4000}
    unit, doubled = ({"delta": 3 * s, "sigma": s, "bias": s} for s in (1, 2))
    assert_same_curves(run(config | unit).table, run(config | doubled).table)


def test_a_learner_gets_a_layout_unscaled():
    """Scaled by their ranges, the noise dimensions hide the classes from k-means."""
    config = {"K": 3, "delta": 3, "layout": "simplex", "dimensions": 16, "learner": "kmeans"}
    config |= {"u": 200, "fits": 3, "l": 30, "nRep": 30}
    unscaled, scaled = (run(config | {"scale": s}).table["floor"][0] for s in (None, "range"))
    assert unscaled < 0.17 < 0.25 < scaled  # e_B is 0.115


def test_the_bounds_are_sharp_on_a_simplex():
    config = {"experiment": "bounds", "K": 3, "delta": 1, "layout": "simplex", "dimensions": 4}
    table = run(config | {"l": 40, "methods": "pcssl", "nRep": 40_000}).table
    lower, upper = (10 ** table[key][0] for key in ("log10_swap_lower", "log10_cycle_upper"))
    assert lower < table["excess_high"][0]
    assert table["excess_low"][0] < upper < 2 * lower


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mixtures": 3}, "mixtures: nothing in this model is drawn"),
        ({"mixture": 3}, "mixture: nothing in this model is drawn"),
        ({"priors": "random", "mixtures": [2, 3]}, "mixtures: give one number"),
        ({"priors": "random", "mixtures": 0}, "mixtures: must be at least 1"),
        ({"priors": "random", "mixtures": 9000, "seed": [0, 1]}, "mixtures: .* 18,000 cases"),
        ({"priors": "random", "mixtures": 2, "mixture": 3}, "mixture: is 3"),
        ({"priors": ["random", 0.5]}, "priors: random stands alone"),
        ({"layout": "simplex", "dimensions": 1}, "dimensions: a simplex of 3 classes needs 2"),
        ({"layout": "simplex", "K": 300}, "layout: it supports K ≤ 256"),
        ({"layout": "simplex", "bias": 1}, "bias: shifts one dimension"),
        ({"layout": "random", "u": 50}, "layout: a finite u .* add learner"),
        ({"dimensions": 2, "estimator": "importance"}, "dimensions: .* does not support"),
        ({"layout": "random", "delta": None, "data": "sklearn:iris"}, "layout: data does not"),
        (PRIORS | {"x": "l/l_K"}, "x: l_K differs"),
        (PRIORS | {"bands": "stderr"}, "bands: over several mixtures"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        load({"K": 3, "delta": 1, "l": 2} | settings)


def test_a_fixed_model_among_drawn_ones_runs_once():
    cases = load({"K": 3, "delta": 1, "l": 2, "layout": ["line", "random"], "mixtures": 3}).cases
    assert [case.mixture for case in cases] == [None, 1, 2, 3]


def test_more_mixtures_keep_the_checkpoints_and_a_manifest_replays(
    tmp_path, quick_figures, monkeypatch
):
    config = PRIORS | {"l": [1, 3], "nRep": 100, "mixtures": 2}
    few = run(config, out=tmp_path).table
    saved = {file: file.stat().st_ino for file in tmp_path.glob(".checkpoints/*.moments")}
    more = run(config | {"mixtures": 3}, out=tmp_path).table
    assert len(saved) == 2
    assert all(file.stat().st_ino == inode for file, inode in saved.items())
    assert np.array_equal(more["excess"][:8], few["excess"])
    assert more["mixture"].tolist() == [1] * 4 + [2] * 4 + [3] * 4
    manifest = tmp_path / "result.json"
    assert json.loads(manifest.read_text())["config"]["priors"] == "random"
    assert np.array_equal(run(manifest).table["excess"], more["excess"])
    monkeypatch.setattr(resolve, "MAX_CASES", 5)  # the stored cases do not multiply the new ones
    assert [case.mixture for case in load(manifest, {"mixtures": 4}).cases] == [1, 2, 3, 4]


def test_the_figure_and_the_overview_show_the_median_and_the_middle_80_percent():
    result = run(PRIORS | {"l_max": 14, "nRep": 300, "methods": "voting"})
    low, median, high = np.quantile(result.table["excess"].reshape(5, -1), [0.1, 0.5, 0.9], axis=0)
    (axis,) = result.figure.axes
    assert axis.lines[0].get_ydata() == pytest.approx(median)
    assert set(axis.collections[0].get_paths()[0].vertices[:, 1].round(9)) == set(
        np.round([*low, *high], 9)
    )
    assert legend(result) == ["Voting", "median of 5 mixtures", "middle 80% of the mixtures"]
    assert f"{median[-1]:.6g}" in repr(result).splitlines()[-1]


@pytest.mark.parametrize(
    "config",
    [
        {"experiment": "bounds", "l": [1, 5], "nRep": 50},
        {"experiment": "labels_needed", "target_excess": 0.05, "nRep": 100, "methods": "pcssl"},
        {"experiment": "stopping", "nRep": 20, "l_max": 30},
        {"experiment": "compare", "methods": "supervised", "fits": 2, "nRep": 4, "u": 60},
    ],
    ids=lambda config: config["experiment"],
)
def test_each_experiment_draws_one_panel_of_medians(config):
    result = run(PRIORS | config | {"mixtures": 3})
    assert set(result.table["mixture"]) == {1, 2, 3}
    assert len(result.figure.axes) == 1
    assert "median of 3 mixtures" in legend(result)


def test_many_dimensions_share_a_panel():
    config = {"K": 2, "delta": [1, 2], "dimensions": [2, 3, 4, 5], "l": 2, "nRep": 20, "x": "delta"}
    panel, colour_bar = run(config | {"methods": "pcssl"}).figure.axes
    assert sum(len(line.get_xdata()) == 2 for line in panel.lines) == 4
    assert colour_bar.get_ylabel() == "dimensions, $d$"


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([("unreachable", np.nan)] * 2, ("simulated", 9)),
        ([("unreachable", np.nan)] * 4, ("unreachable", np.nan)),
        ([("lower bound", 50)] * 4, ("lower bound", np.nan)),
        ([("lower bound", 1)] * 2, ("upper bound", 9)),
    ],
)
def test_mixtures_without_an_answer_count_in_the_median_labels(others, expected):
    answers = [("simulated", labels, labels) for labels in (2.0, 5.0, 9.0)]
    answers += [(basis, np.nan, low) for basis, low in others]
    keys = ("basis", "labels", "labels_low", "last_l")
    row = median_rows([dict(zip(keys, map(np.atleast_1d, (*a, 1)), strict=True)) for a in answers])
    np.testing.assert_equal((row["basis"][0], row["labels"][0]), expected)
    assert np.isnan(row["labels_high"][0])


def test_plan_gives_each_error_its_median_over_the_mixtures(cli):
    arguments = ["--K", "2", "--delta", "3", "--priors", "random", "--mixtures", "3"]
    output = cli("plan", *arguments, "--error", "0.001,0.5", "--set", "nRep=100").out
    hard, easy = output.split("error = 0.5: 3 mixtures")
    assert "3 of 3 cannot reach it" in hard
    assert "cannot" not in easy


def test_a_learner_takes_a_class_too_rare_for_its_sample():
    """Random priors often hold one. Second route: the model without that class."""
    config = {"delta": 4, "u": 200, "learner": "kmeans", "clusters": 3, "methods": "plurality"}
    config |= {"l": 12, "fits": 10, "nRep": 2000}
    rare = run(config | {"priors": [0.6, 0.4 - 1e-8, 1e-8]}).table
    without = run(config | {"priors": [0.6, 0.4]}).table
    assert_close(rare["error"], rare["stderr"], without["error"], without["stderr"])
    with pytest.raises(ValueError, match=r"per_class needs each prior to be 0\.001 or more"):
        run(config | {"priors": [0.6, 0.4 - 1e-8, 1e-8], "sampling": "per_class"})


def test_short_medians_keep_their_bands_although_these_overlap():
    result = run(PRIORS | {"l": [2, 4, 8], "nRep": 200})
    assert [band.shade.axes for band in result.figure.bands] == [result.figure.axes[0]] * 2


def test_the_manifest_lists_the_models_that_were_drawn(tmp_path, quick_figures):
    config = {"K": 2, "delta": 2, "layout": "random", "priors": "random", "mixtures": 3}
    table = where(run(config | {"l": 1, "nRep": 10}, out=tmp_path).table, method="pcssl")
    models = json.loads((tmp_path / "result.json").read_text())["drawn_models"]
    assert [model["mixture"] for model in models] == [1, 2, 3]
    for model, bayes_error in zip(models, table["bayes_error"], strict=True):
        (first, second), (distance,) = model["priors"], pdist(model["means"])
        shift = np.log(first / second) / distance
        misses = stats.norm.sf([distance / 2 + shift, distance / 2 - shift])
        assert bayes_error == pytest.approx(misses @ model["priors"], rel=1e-3)


def test_components_beside_a_layout_are_not_said_to_lie_on_a_line(tmp_path, quick_figures):
    counts = [{"family": "poisson", "mu": mean} for mean in (1, 4, 9)]
    cases = [{"K": 3, "delta": 2, "layout": "simplex"}, {"components": counts}]
    run({"cases": cases, "l": 1, "nRep": 10, "methods": "pcssl"}, out=tmp_path)
    assert list(load_result(tmp_path / "result.csv").result.table["layout"]) == ["simplex", ""]
