"""Intervals hide neither curves nor each other, and the legend lists only what can be seen."""

from io import BytesIO

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties

from sslmc_cli.figures import bands, error, lines, panels, scales, style
from sslmc_cli.figures.text import cut, wrapped
from sslmc_cli.figures.typesetting import font_notes


def finished(curve_count, points, margin, *, is_log=False, ylim=(0, 1), xlim=None):
    """A panel of nearly equal curves about 0.5, with intervals of ± margin."""
    x = np.linspace(1, 10, points)
    with style.styled():
        figure, (axis,) = panels.titled([""])
        for index in range(curve_count):
            y = 0.5 + 0.01 * index - 0.001 * x
            lines.band(axis, x, y, y - margin, y + margin)
        if is_log:
            scales.log_y(axis)
        else:
            scales.set_limits(axis, xlim, ylim)
        lines.explain_bands(axis, "interval")
        bands.make_legible(figure, figure.bands)
    return axis


def form_of(axis):
    """The form of the legend's key, which must also be that of every interval."""
    handles, _ = axis.get_legend_handles_labels()
    if not handles:
        return None
    if not isinstance(handles[0], PolyCollection):
        assert all(isinstance(bars, LineCollection) for bars in axis.collections[:-1])
        return "bars"
    (has_edge,) = {shade.get_linewidth()[0] > 0 for shade in axis.collections}
    return "outlines" if has_edge else "shades"


@pytest.mark.parametrize(
    ("curve_count", "points", "margin", "form"),
    [
        (2, 30, 0.002, None),
        (1, 30, 0.1, "shades"),
        (2, 30, 0.1, "outlines"),
        (2, 5, 0.1, "bars"),
        (6, 30, 0.1, "bars"),
        (3, 1, 0.1, "bars"),
    ],
)
def test_the_form_of_the_intervals_suits_their_overlap(curve_count, points, margin, form):
    assert form_of(finished(curve_count, points, margin)) == form


def test_a_thin_band_is_listed_once_the_limits_make_it_visible():
    assert form_of(finished(1, 30, 0.002, ylim=(0.45, 0.55))) == "shades"


def test_a_band_that_reaches_the_floor_of_a_log_axis_can_be_seen_through():
    axis = finished(1, 30, 0.6, is_log=True)
    assert form_of(axis) == "outlines"
    assert axis.collections[0].get_facecolor()[0, 3] < 0.15
    opaque_shade = panels._opaque(axis.figure).axes[0].collections[0]
    assert opaque_shade.get_facecolor()[0, :3].min() > 0.85


def test_an_eps_with_outlines_has_nothing_transparent(caplog):
    figure = finished(2, 30, 0.1).figure
    figure.legend()
    figure.savefig(BytesIO(), format="eps")
    assert "transparency" not in caplog.text


def test_bars_keep_the_ends_of_the_intervals_and_stand_apart():
    axis = finished(8, 4, 0.1)
    places = []
    for curve, bars in zip(axis.lines, axis.collections[:-1], strict=True):
        x, y = curve.get_data()
        expected = np.transpose([[x, y - 0.1], [x, y + 0.1]], (2, 0, 1))
        np.testing.assert_allclose(bars.get_segments(), expected)
        assert bars.get_transform() is curve.get_transform()
        places.append(bars.get_transform().transform(expected[:, 0])[:, 0])
    from_left = np.transpose(places).ravel()
    assert np.diff(from_left).min() > 2 * axis.figure.dpi / 72
    assert axis.bbox.x0 < from_left[0] < from_left[-1] < axis.bbox.x1


@pytest.mark.parametrize(
    ("xlim", "form"), [((1, 10), "outlines"), ((5, 6), "outlines"), ((0, 8), "bars")]
)
def test_limits_never_hide_all_bars(xlim, form):
    assert form_of(finished(5, 4, 0.1, xlim=xlim)) == form


def test_a_missing_interval_leaves_the_others_their_bars():
    axis = finished(5, 4, np.array([0.1, 0.1, 0.1, np.nan]))
    assert [len(bars.get_segments()) for bars in axis.collections[:-1]] == [3] * 5


def test_a_long_curve_has_a_bar_at_its_widest_interval():
    margin = np.full(30, 0.1)
    margin[17] = 0.3
    for bars in finished(6, 30, margin).collections[:-1]:
        assert np.ptp(np.array(bars.get_segments())[..., 1], axis=1).max() == pytest.approx(0.6)


@pytest.mark.parametrize(("margin", "listed"), [(0.001, []), (0.1, ["95% interval"])])
def test_error_bars_are_listed_only_if_they_outgrow_their_markers(margin, listed):
    with style.styled():
        _, (axis,) = panels.titled([""])
        y = np.array([0.0, 1.0])
        lines.error_bars(axis, y, y, y - margin, y + margin)
        bands.explain_bars([axis])
    assert axis.get_legend_handles_labels()[1] == listed


@pytest.mark.parametrize(
    "words",
    [
        ["wisconsin_", "diagnostic_", "measures"],
        ["Histogram", "Gradient", "Boosting"],
        ["readings/", "hospitals/", "patients"],
    ],
)
def test_a_long_name_breaks_between_its_words(words):
    assert wrapped("".join(words), 0.95, FontProperties(size=9)).split("\n") == words


def test_a_curve_far_below_its_limit_is_not_marked_as_near_it():
    with style.styled():
        _, (axis,) = panels.titled([""])
        error._mark_limit(axis, np.array([10, 20, 30, np.inf]), np.array([0.5, 0.95, 1, 1]), "k")
    assert list(axis.lines[-1].get_xdata()) == [20]


def test_a_long_caption_is_cut_after_a_word():
    assert cut("digits, nearest_neighbour", 20) == "digits, nearest…"
    assert cut("digits, nearest", 20) == "digits, nearest"


def test_a_missing_font_is_called_by_its_name():
    with style.styled({"font.family": ["serif"], "font.serif": ["No Such"]}):
        figure, _ = panels.titled(["title"])
        assert font_notes(figure) == ["the font No Such is not installed, so another stands in"]


def test_limits_that_leave_a_panel_empty_get_a_note():
    axis = finished(1, 5, 0.1)
    scales.set_limits(axis, (20, 30), (0, 1))
    assert axis.figure.notes == ["xlim leaves a panel empty: its values run from 1 to 10"]
