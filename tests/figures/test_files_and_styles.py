"""A figure's files look the same, whatever the format, the thread or the caller's rcParams."""

import re
import subprocess
import sys
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import cycler
from PIL import Image
from support import ROOT

import sslmc_cli
from sslmc_cli.figures import style
from sslmc_cli.figures.lines import strokes
from sslmc_cli.figures.scatter import draw_rows
from sslmc_cli.results.result import Result, figure_files
from sslmc_cli.rules import RULES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"K": 3, "delta": 1, "l": [0, 2, 4], "nRep": 1000, "width": 3}
HOSTILE = {"savefig.facecolor": "black", "pdf.fonttype": 3, "font.size": 20, "savefig.dpi": 20}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    return folder, sslmc_cli.run(SMALL, out=folder)


def fresh(result, sheet=None):
    return Result(result._config, result.table, sheet=sheet)


def pixels(png):
    return np.asarray(Image.open(BytesIO(png)).convert("RGB"), int)


def test_tiff_and_eps_are_fit_for_print(cli, written):
    folder = written[0]
    assert cli("plot", folder / "result.csv", "--format", "tiff,eps").status == 0
    with Image.open(folder / "result.tiff") as tiff:
        assert (tiff.info["dpi"], tiff.width) == ((300, 300), 900)
    eps = (folder / "result.eps").read_text(encoding="latin-1")
    assert "/FontType 42" in eps
    assert "CreationDate" not in eps
    assert "0.8 setgray" in eps  # PC_SSL's black band, mixed with the paper


@pytest.mark.parametrize(("asked", "given"), [(72, 300), (600, 600)])
def test_a_style_can_raise_a_tiffs_resolution_but_not_lower_it(written, asked, given):
    files = figure_files(fresh(written[1], {"savefig.dpi": asked}), "x", ["tiff"])
    assert Image.open(BytesIO(files["x.tiff"])).info["dpi"] == (given, given)


def test_savefig_and_the_notebook_show_the_written_picture_whatever_the_rcParams(written):
    folder, result = written
    with matplotlib.rc_context(HOSTILE):
        saved = fresh(result).figure
        saved.savefig(png := BytesIO(), format="png")
        saved.savefig(pdf := BytesIO(), format="pdf")
        shown = b64decode(re.search(r'base64,([^"]+)', fresh(result)._repr_html_())[1])
    expected = pixels((folder / "result.png").read_bytes())
    np.testing.assert_array_equal(pixels(png.getvalue()), expected)
    np.testing.assert_array_equal(pixels(shown), expected)
    assert b"/Type3" not in pdf.getvalue()


def test_an_option_given_to_savefig_wins(written):
    written[1].figure.savefig(png := BytesIO(), format="png", dpi=40, facecolor="red")
    picture = pixels(png.getvalue())
    assert (picture.shape[1], picture[0, 0].tolist()) == (120, [255, 0, 0])


def test_three_threads_draw_the_same_and_leave_rcParams_as_found(written):
    folder, result = written
    together = threading.Barrier(3)

    def draw(sheet):
        together.wait()
        return figure_files(fresh(result, sheet), "x", ["png"])["x.png"]

    with matplotlib.rc_context(HOSTILE), ThreadPoolExecutor(3) as threads:
        before = dict.copy(matplotlib.rcParams)
        first, other, last = threads.map(draw, [{}, {"axes.facecolor": "red"}, {}])
        assert dict.copy(matplotlib.rcParams) == before
    assert first == last == (folder / "result.png").read_bytes() != other


@pytest.mark.parametrize(
    "cycle",
    [
        cycler(linestyle=["-", "--", ":"]),
        cycler(color="kkk", linestyle=["-", "--", ":"]),
        cycler(dashes=[(), (4, 2), (1, 1)]),
    ],
    ids=["linestyle", "with colour", "dashes"],
)
def test_a_styles_three_dashes_tell_any_three_rules_apart(cycle):
    with style.styled({"axes.prop_cycle": cycle}):
        given = {str(line["linestyle"]) for line in style.cycle()}
        for rules in (["pcssl", "noise_aware", "mine"], [*RULES][-3:]):
            lines = strokes(rules, RULES).values()
            assert {str(line["linestyle"]) for line in lines} == given
        every = strokes(RULES, RULES).values()
        assert len({(str(line["linestyle"]), line.get("marker")) for line in every}) == len(RULES)


def test_a_styles_dashes_reach_the_curves(written):
    sheet = {"axes.prop_cycle": cycler(linestyle=[":", "-."])}
    lines = fresh(written[1], sheet).figure.axes[0].lines[:2]
    assert {line.get_label(): line.get_linestyle() for line in lines} == {
        "PC_SSL": ":",
        "Voting": "-.",
    }


def test_a_control_character_in_a_class_name_is_spelt_out_in_an_svg():
    classes = ["a\x01b", "c\x1b[2J"]
    points = np.random.default_rng(0).normal(size=(6, 2))
    figure = draw_rows(points, np.array(classes * 3), np.arange(6) < 2, classes)
    svg = style.render(figure, ["svg"])["svg"]
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert rb"a\x01b" in svg


def test_redrawing_loads_no_pipeline_no_table_and_no_scikit_learn(tmp_path):
    table = tmp_path / "rows.csv"
    rows = [f"{x + 5 * c},{c}" for x in np.random.default_rng(0).normal(size=20) for c in (0, 1)]
    table.write_text("\n".join(["x,kind", *rows]))
    data = {"data": str(table), "target": "kind", "learner": "kmeans", "fits": 2, "nRep": 20}
    out = {name: tmp_path / name for name in ("error", "stopping")}
    sslmc_cli.run(data | {"l": [1, 3], "width": 3}, out=out["error"])
    sslmc_cli.run(data | {"experiment": "stopping", "learner": "gaussian"}, out=out["stopping"])
    before = [(folder / "result.png").read_bytes() for folder in out.values()]
    table.unlink()
    code = (
        "import sys, pathlib\n"
        "sys.modules |= dict.fromkeys(['sklearn', 'joblib', 'sslmc_cli.pipeline'])\n"
        "from sslmc_cli.results.redrawing import redraw\n"
        "assert 'matplotlib' not in sys.modules\n"
        "for folder in map(pathlib.Path, sys.argv[1:]):\n"
        "    (folder / 'result.png').unlink()\n"
        "    redraw(folder / 'result.csv', ['png'], {}, {})"
    )
    subprocess.run([sys.executable, "-c", code, *out.values()], cwd=ROOT, check=True)
    assert [(folder / "result.png").read_bytes() for folder in out.values()] == before
