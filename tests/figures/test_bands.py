"""What stands around a curve, and how it is saved for a journal."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import sslmc_cli
from sslmc_cli.figures import panels

CONFIG = {"K": 3, "delta": 1, "l": [1, 2, 3], "nRep": 500}


@pytest.mark.parametrize(
    ("bands", "said"), [(None, "95% interval"), ("stderr", "± 2 standard errors"), ("none", "")]
)
def test_the_bands_are_as_asked_and_the_legend_says_which(bands, said):
    result = sslmc_cli.run(CONFIG | {"methods": "voting", "bands": bands})
    rows, (axis,) = result.table, result.figure.axes
    tops = {None: rows["excess_high"], "stderr": rows["excess"] + 2 * rows["stderr"], "none": []}
    heights = [y for path in axis.collections[0].get_paths() for y in path.vertices[:, 1]]
    assert max(heights, default=0) == pytest.approx(max(tops[bands], default=0))
    labels = [text.get_text() for text in result.figure.legends[0].get_texts()]
    assert [label for label in labels if "interval" in label or "errors" in label] == [said] * bool(
        said
    )


def test_a_tiff_has_no_alpha_channel():
    sslmc_cli.run(CONFIG).figure.savefig(data := BytesIO(), format="tiff")
    assert (Image.open(data).mode, Image.open(data).info["dpi"]) == ("RGB", (300, 300))


def test_in_an_eps_no_band_hides_the_edges_of_another():
    (axis,) = panels._opaque(sslmc_cli.run(CONFIG).figure).axes
    bands = [
        shape for shape in axis.collections if len(shape.get_facecolor()) and shape.get_paths()
    ]
    edges = [
        shape for shape in axis.collections if not len(shape.get_facecolor()) and shape.get_paths()
    ]
    assert len(bands) == len(edges) == 2
    assert min(shape.zorder for shape in edges) > max(shape.zorder for shape in bands)
    for band, edge in zip(bands, edges, strict=True):
        np.testing.assert_array_equal(band.get_paths()[0].vertices, edge.get_paths()[0].vertices)
