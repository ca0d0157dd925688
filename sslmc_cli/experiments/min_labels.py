"""l_K, the labels needed to name K clusters: Figure 2, Table 2 and the plot of l_3."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from sslmc_cli.config.components import PRIORS
from sslmc_cli.config.fields import real, whole
from sslmc_cli.errors import SettingError
from sslmc_cli.experiments.base import Experiment
from sslmc_cli.experiments.case import Curves
from sslmc_cli.experiments.notes import Note
from sslmc_cli.experiments.settings import (
    MAX_COUNT,
    MAX_K,
    WithTrials,
    class_count,
    weights,
    worst_stderr,
)
from sslmc_cli.figures import scales, style
from sslmc_cli.figures.intervals import with_interval
from sslmc_cli.figures.labels import LABELS
from sslmc_cli.figures.lettering import legend_below, set_titles
from sslmc_cli.figures.look import Look
from sslmc_cli.figures.panels import shared_name
from sslmc_cli.models.priors import rounding_notes
from sslmc_cli.runner.blocks import Simulation
from sslmc_cli.simulation.moments import Estimates
from sslmc_cli.simulation.waiting import WAITED, labels_until_named
from sslmc_cli.tables.table import Rows, Table, select
from sslmc_cli.theory.min_labels import (
    MAX_CLASSES,
    for_equal_priors,
    for_priors,
    min_labels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from sslmc_cli.figures.picture import Picture

MAX_SAMPLED_WEIGHTS = 10**8
SPARSE_BIN = 100  # the figure leaves out bins with fewer priors, unless all are sparse
MOST_NAMES = 30
POINTER: style.Line = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5}


class MinLabelsCase(WithTrials):
    rivals: ClassVar = {"K": ("K_max",), "K_max": ("K",)}

    K: Annotated[int | None, *whole(2, MAX_CLASSES)] = None
    """The number of classes."""
    K_max: Annotated[int | None, *whole(2, 10**6)] = None
    """Instead of K: every number of equally likely classes from 2 to this."""
    priors: Annotated[tuple[float, ...] | None, *PRIORS] = None
    """The class weights; equal if not given."""
    eta: Annotated[float | None, *real(1e-9, 1 - 1e-9)] = None
    """Instead of priors: the first class's weight. The others share the rest."""
    samples: Annotated[int | None, *whole(1, 10**7)] = None
    """Instead of priors: draw this many from a flat Dirichlet distribution."""
    bins: Annotated[int, *whole(0, 10**4)] = 40
    """Summarise the samples in this many bins of Var(η); 0 lists them all."""
    nRep: Annotated[int, *whole(0, MAX_COUNT)] = 0
    """Also estimate l_K from this many trials, as the paper does."""
    target_stderr: Annotated[float | None, *real(1e-100, 1e100)] = None
    """Stop once that estimate has a standard error of at most this."""

    @model_validator(mode="after")
    def _one_kind_of_priors(self) -> Self:
        given = [key for key in ("K_max", "priors", "eta", "samples") if getattr(self, key)]
        if self.K_max and self.K:
            given.append("K")
        if self.nRep and (self.K_max or self.samples):
            given.append("nRep")
        if len(given) > 1:
            raise SettingError(given[1], f"does not go with {given[0]}")
        if self.target_stderr and not self.nRep:
            raise SettingError("target_stderr", "needs nRep, the most trials to run")
        if not self.K_max:
            self.K = class_count(self.K, priors=self.priors)
            if self.K > MAX_K and (self.nRep or self.eta or self.samples):
                raise SettingError("K", f"with nRep, eta or samples, the limit is {MAX_K:,}")
            if self.K * (self.samples or 0) > MAX_SAMPLED_WEIGHTS:
                raise SettingError(
                    "samples", f"K × samples is past the limit of {MAX_SAMPLED_WEIGHTS:,}"
                )
        return self

    @property
    def row_count(self) -> int:
        return self.K_max or (self.samples and (self.bins or self.samples)) or 1

    @property
    def class_weights(self) -> tuple[float, ...]:
        assert self.K
        if self.eta:
            return (self.eta, *[(1 - self.eta) / (self.K - 1)] * (self.K - 1))
        return weights(self.priors, self.K)

    def simulation(self) -> Simulation | None:
        if not self.nRep:
            return None
        priors = self.class_weights
        return self.simulated(
            partial(labels_until_named, priors),
            stream_key=f"({', '.join(map(repr, priors))})",
            block_size=10 ** (5 - len(str(len(priors)))),
            precision=partial(worst_stderr, names=[WAITED]),
        )

    def _sampled_rows(self, K: int, samples: int) -> Rows:
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(K,)))
        priors = rng.dirichlet(np.ones(K), samples)
        variance, l_K = priors.var(axis=1), for_priors(priors)
        if not self.bins:
            return {"K": K, "variance": variance, "l_K": l_K}
        place = (variance / variance.max() * self.bins).astype(int).clip(max=self.bins - 1)
        order = np.argsort(place, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(place[order])) + 1)
        low, median, high = np.transpose([np.quantile(l_K[m], [0.05, 0.5, 0.95]) for m in members])
        return {
            "K": K,
            "variance": np.array([variance[m].mean() for m in members]),
            "l_K": median,
            "l_K_low": low,
            "l_K_high": high,
            "count": np.array([len(m) for m in members]),
        }

    def rows(self, estimates: Estimates | None) -> Rows:
        if self.K_max:
            K = np.arange(2, self.K_max + 1)
            return {"K": K, "variance": 0.0, "l_K": np.array([for_equal_priors(int(k)) for k in K])}
        assert self.K
        if self.samples:
            return self._sampled_rows(self.K, self.samples)
        priors = self.class_weights if self.priors or self.eta else None
        variance = float(np.var(priors)) if priors else 0.0
        exact = {"K": self.K, "variance": variance, "l_K": min_labels(priors or self.K)}
        if not estimates:
            return exact
        return exact | {
            "nRep": estimates.trials,
            "estimate": estimates[WAITED].mean,
            "stderr": estimates[WAITED].stderr,
        }

    def idle_settings(self) -> dict[str, str]:
        idle = {}
        if not self.samples:
            idle["bins"] = "without samples"
            if not self.nRep:
                idle["seed"] = "without samples or nRep, since l_K is exact"
        return idle

    def notes_before(self) -> list[str]:
        return rounding_notes("priors", self.priors)

    def notes_after(self, rows: Rows) -> list[Note]:
        return self.precision_notes(rows) if self.nRep else []


def _estimates(axis: "Axes", x: Any, case: MinLabelsCase, rows: Table) -> None:
    if case.nRep:
        line: style.Line = {"fmt": "x", "markersize": 6, "color": style.colour(style.ORANGE)}
        label = "Monte Carlo, 95% interval"
        style.error_bars(axis, x, *with_interval(rows, "estimate"), label=label, **line)


def _name(axis: "Axes", points: list[tuple[float, float, str | None]], look: Look) -> None:
    """Write the names beside their points, in turn below and above so that neighbours fit."""
    named = sorted({name: (x, y, name) for x, y, name in points if name}.values())
    if len(named) > MOST_NAMES:
        scales.note(axis, f"the figure shows the first {MOST_NAMES} of {len(named)} names")
    middle = axis.dataLim.intervalx.mean()
    for place, (x, y, name) in enumerate(named[:MOST_NAMES]):
        is_right = x > middle  # the text then goes to the left, to stay in the panel
        left = (-18, 52) if place % 2 else (14, -8)
        axis.annotate(
            look.text(name),
            (x, y),
            (-6, 8) if is_right else left,
            textcoords="offset points",
            ha="right" if is_right else "left",
            fontsize="small",
            arrowprops=POINTER | {"relpos": (1 if is_right else 0, 0)},
        )
    if named:
        axis.margins(y=0.1)


def _against_classes(axis: "Axes", curves: Curves[MinLabelsCase], look: Look) -> tuple[str, str]:
    K, l_K = (np.concatenate([rows[key] for _, rows in curves]) for key in ("K", "l_K"))
    marker = "o" if len(K) <= 30 else ""
    axis.plot(np.sort(K), l_K[np.argsort(K)], color=style.ink(), marker=marker, markersize=4)
    ends = []
    for case, rows in curves:
        _estimates(axis, rows["K"], case, rows)
        value = rows["l_K"].max()
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        name = f"{case.name}: {number}" if case.name and case.K else case.name
        ends.append((rows["K"].max(), value, name))
    _name(axis, [] if shared_name(curves) else ends, look)
    scales.whole_ticks(axis)
    return LABELS["K"], "linear"


def _against_first_prior(
    axis: "Axes", curves: Curves[MinLabelsCase], look: Look
) -> tuple[str, str]:
    classes = sorted({int(rows["K"][0]) for _, rows in curves})
    for K in classes:
        points = sorted((case.eta or 0, rows["l_K"][0]) for case, rows in curves if case.K == K)
        colour = style.Shades(classes)(K) if len(classes) > 1 else style.ink()
        marker = "o" if len(points) < 30 else ""
        axis.plot(*np.transpose(points), color=colour, marker=marker, label=f"$K$ = {K}")
        dot: style.Line = {"color": style.colour(style.ORANGE), "markersize": 6}
        axis.plot(1 / K, min_labels(K), "o", label="equal priors", **dot)
    for case, rows in curves:
        _estimates(axis, [case.eta], case, rows)
    if not shared_name(curves):
        _name(axis, [(case.eta or 0, rows["l_K"][0], case.name) for case, rows in curves], look)
    return "weight of the first class, $\\eta_1$", "log"


def _against_variance(axis: "Axes", curves: Curves[MinLabelsCase], look: Look) -> tuple[str, str]:
    shades, ends = style.Shades([rows["K"][0] for _, rows in curves]), []
    for case, rows in curves:
        rows = select(rows, np.argsort(rows["variance"], kind="stable"))
        colour = shades(rows["K"][0])
        if case.samples and case.bins:
            rows = select(rows, rows["count"] >= min(SPARSE_BIN, rows["count"].max() / 4))
            x, low, high = rows["variance"], rows["l_K_low"], rows["l_K_high"]
            axis.plot(x, rows["l_K"], color=colour, marker="o" if len(x) == 1 else "")
            axis.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
            if len(x) == 1:
                style.error_bars(axis, x, rows["l_K"], low, high, color=colour)
            axis.plot([], [], color=style.GREY, label="median over random priors")
            axis.fill_between([], [], color=style.GREY, alpha=0.2, label="their middle 90%")
        else:
            dots: style.Line = {"markersize": 1, "rasterized": True} if case.samples else {}
            dots = {"markersize": 8, "color": colour} | dots
            axis.plot(rows["variance"], rows["l_K"], ".", **dots)
        _estimates(axis, rows["variance"], case, rows)
        ends.append((rows["variance"][-1], rows["l_K"][-1], case.name))
    _name(axis, [] if shared_name(curves) else ends, look)
    shades.bar([axis], LABELS["K"])
    wide = axis.dataLim.y1 > 10 * axis.dataLim.y0
    return "variance of the priors, Var($\\eta$)", "log" if wide else "linear"


def draw(curves: Curves[MinLabelsCase], look: Look) -> "Picture":
    """A panel for each kind of priors. One name titles it, and several stand by their points."""
    views = {
        "Equal priors": _against_classes,
        "One class against equal others": _against_first_prior,
        "Unequal priors": _against_variance,
    }
    groups: dict[str, Curves[MinLabelsCase]] = {}
    for case, rows in curves:
        view = 1 if case.eta else 2 if case.samples or case.priors else 0
        groups.setdefault([*views][view], []).append((case, rows))
    figure, axes = style.panels(len(groups), look.width)
    set_titles(axes, [look.text(shared_name(own) or title) for title, own in groups.items()])
    for axis, (title, own) in zip(axes, groups.items(), strict=True):
        xlabel, yscale = views[title](axis, own, look)
        look.apply([axis], xlabel, "labels needed, $l_K$", yscale=yscale)
    legend_below(figure, axes)
    return figure


EXPERIMENT = Experiment(MinLabelsCase, Look, draw, ("K", "variance", "l_K", "estimate", "stderr"))
