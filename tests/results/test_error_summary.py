"""The reference, the summary and the shown names of `experiment: error`."""

from pathlib import Path

import numpy as np
import pytest

import sslmc_cli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"K": 3, "delta": 1, "l": [0, 5, 20], "nRep": 500}


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("estimator", ["plain", "importance"])
def test_another_reference_changes_the_gaps_and_nothing_else(estimator):
    config = SMALL | {"estimator": estimator, "plot": "difference"}
    usual = sslmc_cli.run(config, jobs=1).table
    result = sslmc_cli.run(config | {"reference": "voting"}, jobs=1)
    table = result.table
    assert list(table) == list(usual)
    for key in set(table) - {"gap", "gap_stderr"}:
        np.testing.assert_array_equal(table[key], usual[key])
    voting, pcssl = table["excess"].reshape(2, -1)
    np.testing.assert_allclose(table["gap"], [0, 0, 0, *(pcssl - voting)], atol=1e-11)
    np.testing.assert_allclose(table["gap_stderr"][3:], usual["gap_stderr"][:3])
    assert result.figure.axes[0].get_ylabel() == "PC_SSL's error minus Voting's"
    assert "Voting" not in legend(result.figure)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": "centroid"}, "reference: centroid is not among the methods"),
        ({"reference": "voting", "methods": "voting", "plot": "difference"}, "beside voting"),
        ({"reference": "voting", "experiment": "stopping", "l": None}, "reference: stopping"),
        ({"names": {"pcsl": "Ours"}}, "no method or table is named 'pcsl'; did you mean pcssl"),
        ({"names": {"centroid": "Ours"}}, "no method or table is named 'centroid'"),
        ({"names": {"pcssl": "Voting"}}, "would both be shown as 'Voting'"),
        ({"names": {"pcssl": "a", "PC_SSL": "b"}}, "pcssl is given twice"),
        ({"names": {"pcssl:Ours": None}}, "with the space"),
        ({"names": ["Ours"]}, "as in {pcssl: Ours}"),
        ({"names": {"pcssl": "$x"}, "math": True}, "names: .* not closed"),
    ],
)
def test_a_reference_or_a_name_that_cannot_apply_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        sslmc_cli.run(SMALL | settings, jobs=1)


def test_names_reach_the_figure_from_the_manifest_and_from_set(cli):
    names = {"PC_SSL": "_Ours $5", "iris": "Fisher's irises"}
    config = {"data": "sklearn:iris", "l": 5, "fits": 2, "nRep": 4, "names": names}
    figure = sslmc_cli.run(config, out=".", jobs=1).figure
    assert r"_Ours \$5" in legend(figure)
    assert figure.axes[0].get_title().startswith("Fisher's irises, K = 3")
    assert "Ours" not in Path("result.csv").read_text()
    assert cli("plot", "result.csv", "--format", "svg").status == 0
    assert "_Ours" in Path("result.svg").read_text()
    renaming = ("--set", "names={voting: Theirs}")
    assert cli("plot", "result.csv", "--format", "svg", *renaming).status == 0
    assert "Theirs" in Path("result.svg").read_text()
