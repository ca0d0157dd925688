"""sslmc plot: styles, the figure's keys, and tables that were saved again."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import DATA, majority

import sslmc_cli
from sslmc_cli.figures.lines import with_interval
from sslmc_cli.figures.style import read_styles
from sslmc_cli.pipeline import load
from sslmc_cli.results.case_matching import case_numbers
from sslmc_cli.results.checks import RowError
from sslmc_cli.results.loading import load_result
from sslmc_cli.results.reading import read_result
from sslmc_cli.results.result import Result

CONFIG = {"K": 3, "delta": ["1/3", 1.25], "l": [0, 2, 5], "nRep": 300}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    return folder, sslmc_cli.run(CONFIG, out=folder)


@pytest.fixture
def plot(cli, stored):
    for suffix in ("csv", "json"):
        shutil.copy(stored[0] / f"result.{suffix}", ".")
    return lambda *options: cli("plot", "result.csv", "--format", "svg", *options)


def svg():
    return Path("result.svg").read_text(encoding="utf-8")


def test_set_changes_the_figure_and_not_the_manifest(plot):
    manifest = Path("result.json").read_bytes()
    done = plot("--set", "width=3.3", "--set", r"title=$\ell$ 漢", "--set", "math=true")
    assert 'width="237.6pt"' in svg()
    assert r"<!-- $\ell$ 漢 -->" in svg()
    assert done.err.count("漢") == 1
    assert "note: the figure's font lacks" in done.err
    assert Path("result.json").read_bytes() == manifest


def test_a_style_wins_fonts_included(plot):
    Path("mine.mplstyle").write_text(
        "font.family: STIXGeneral\naxes.prop_cycle: cycler(color=['112233', '445566'])\n"
        "figure.figsize: 5, 2.5\nbackend: pdf\n"
    )
    assert plot("--style", "ggplot", "--style", "mine.mplstyle").err == ""
    assert {font.split("-")[0] for font in re.findall(r'<path id="([A-Z][^"]+)"', svg())} == {
        "STIXGeneral"
    }
    for expected in ("#112233", "#445566", "#e5e5e5", 'width="360pt" height="180pt"'):
        assert expected in svg()


def test_a_styles_size_and_colours_reach_all_text_and_curves(stored):
    result = stored[1]
    sheet = {**read_styles(["dark_background"]), "font.size": 14, "font.family": ["No Such"]}
    styled = Result(result._config, result.table, sheet=sheet)
    assert styled.figure_notes == ["the font No Such is not installed, so another stands in"]
    figure = styled._drawn
    axis = figure.axes[0]
    texts = [axis.title, axis.xaxis.label, *axis.get_xticklabels(), *figure.legends[0].get_texts()]
    assert {text.get_fontsize() for text in texts} == {14}
    assert "#000000" not in [line.get_color() for line in axis.lines]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "delta=2"], "delta needs `sslmc run result.json --set`"),
        (["--set", "widht=2"], "did you mean width?"),
        (["--set", "plot=mismatch"], "run with mismatch: true"),
        (["--set", "math=true", "--set", r"title=$\foo$"], "does not parse"),
        (["--style", "gplot"], "did you mean ggplot?"),
        (["--style", "key.mplstyle"], "Bad key font.sise"),
        (["--style", "value.mplstyle"], "line 1"),
        (["--style", "."], "--style: ."),
    ],
)
def test_bad_options_are_refused_and_write_nothing(plot, options, message):
    Path("key.mplstyle").write_text("font.sise: 8")
    Path("value.mplstyle").write_text("font.size: big")
    refused = plot(*options)
    assert (refused.status, refused.err.count("\n")) == (2, 1)
    assert message in refused.err
    assert not Path("result.svg").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";", "decimal": ",", "index": False},
        {"float_format": "%.9g", "index": False},
        {"float_format": "%.3f", "index": False},
        {"na_rep": "NA", "quoting": csv.QUOTE_NONNUMERIC},
    ],
    ids=["semicolons", "nine digits", "three decimals", "as R writes"],
)
@pytest.mark.parametrize("dropped", [[], ["case"]], ids=["format 6", "without case"])
def test_a_table_that_was_saved_again_gives_each_case_its_rows(stored, tmp_path, options, dropped):
    result = stored[1]
    frame = pd.DataFrame(result.table).drop(columns=dropped)
    frame.iloc[::-1].to_csv(tmp_path / "again.csv", **options)
    shutil.copy(stored[0] / "result.json", tmp_path / "again.json")
    again = load_result(tmp_path / "again.csv").result._curves
    for (case, rows), (same, original) in zip(again, result._curves, strict=True):
        assert case.delta == same.delta
        np.testing.assert_allclose(rows["error"], original["error"], atol=5e-4)


def test_a_retitled_header_keeps_the_stored_intervals(plot):
    assert plot().status == 0
    before, table = svg(), pd.read_csv("result.csv", dtype=str)
    table.columns = [name.replace("_", " ").capitalize() for name in table]
    table.to_csv("result.csv", index=False)
    assert (plot().status, svg()) == (0, before)


def test_blanks_that_R_wrote_as_NA_draw_the_same_figure(cli):
    config = {"experiment": "min_labels", "cases": [{"K_max": 5}, {"K": 3, "samples": 200}]}
    sslmc_cli.run(config, out=".")
    before = Path("result.png").read_bytes()
    pd.read_csv("result.csv", dtype=str).to_csv("result.csv", na_rep="NA")
    assert cli("plot", "result.csv", "--format", "png").status == 0
    assert Path("result.png").read_bytes() == before


@pytest.mark.parametrize(
    ("deltas", "saved", "message"),
    [
        ([0.331, 0.332], [0.33, 0.33], "could be 0.331, 0.332; save more digits"),
        ([0.33, 0.332], [0.33, 0.33], "another case has none"),
        ([1.4, 2], [1, 2], "'1' in delta is not in the manifest, which has 1.4, 2"),
        ([0.35, 2], [0.33, 2], "'0.33' in delta is not in the manifest"),
    ],
)
def test_rows_that_could_be_another_cases_are_refused(deltas, saved, message):
    cases = load({"K": 3, "delta": deltas, "l": 1, "methods": "pcssl"}).cases
    with pytest.raises(ValueError, match=message):
        case_numbers({"delta": np.array(saved), "l": np.ones(2)}, cases)


@pytest.mark.parametrize(
    ("column", "typed", "message"),
    [
        ("method", "", "'' in method is not in the manifest, which has voting, pcssl"),
        ("method", "mean", "'mean' in method is not in the manifest"),
        (
            "delta",
            "7",
            "'7' in delta is not in the manifest, whose case has delta = 0.333333333333",
        ),
        ("l", "", "'' in l is no number"),
        ("excess", "#REF!", "'#REF!' in excess is no number"),
    ],
)
def test_a_refused_edit_is_named_by_its_line_and_cell(plot, column, typed, message):
    table = pd.read_csv("result.csv", dtype=str)
    table.loc[[4, 9], column] = typed
    header, rows = table.to_csv(index=False, lineterminator="\n").split("\n", 1)
    Path("result.csv").write_text(f"{header}\n\n{rows}")  # a blank line counts too
    refused = plot()
    assert refused.status == 2
    assert f"result.csv: line 7: {message}" in refused.err


def test_a_row_of_no_case_is_named_by_its_settings():
    cases = load({"l": 1, "cases": [{"K": 2, "delta": 1}, {"K": 3, "delta": 2}]}).cases
    with pytest.raises(RowError, match="no case in the manifest has K = 3, delta = 1") as refusal:
        case_numbers({"K": np.array([2, 3]), "delta": np.array([1, 1])}, cases)
    assert refusal.value.row == 1


def test_a_rule_whose_name_looks_like_a_formula_is_redrawn(cli):
    def rule(sets):
        return majority(sets)

    rule.__name__ = "=mine"
    sslmc_cli.run(CONFIG | {"delta": 1, "methods": [rule]}, out=".")
    assert cli("plot", "result.csv", "--format", "svg").status == 0
    assert "<!-- =mine -->" in svg()


def test_a_table_without_intervals_is_drawn_with_standard_errors():
    table = read_result(DATA / "format_1/stored.csv")
    assert "excess_low" not in table
    expected = table["error"] + np.multiply.outer([0, -1.96, 1.96], table["stderr"])
    np.testing.assert_allclose(with_interval(table, "error"), expected)
