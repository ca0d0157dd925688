"""Hold the formula for the labels needed to simulation, and draw docs/findings/labels-formula.png.

The formula is z²/(2Z), with Φ(−z) = ε/R. Z is the least exponent of a swap, and R is the total
regret of the swaps that attain it. The simulation reads the crossing from a curve of `run`, and
uses none of the bounds.
"""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from scipy.special import ndtri

import sslmc_cli
from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.rules import RULES
from sslmc_cli.theory.cycle_bound import PCSSLBound
from sslmc_cli.theory.label_bounds import labels_necessary, labels_sufficient
from sslmc_cli.theory.swap_bound import SwapBound

FIGURE = Path(__file__).parents[1] / "docs/findings/labels-formula.png"
COLOURS = {1e-3: "#0072B2", 1e-9: "#D55E00"}  # by target
MOST_SAMPLED_CLASSES = 8  # beyond, plain trials see only the larger target
RARE_PRIORS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.25)

# For each panel: its title, its x axis, and at each x the priors and δ.
PANELS = [
    ("classes (δ = 1)", "K", {K: ((1 / K,) * K, 1) for K in (2, 3, 4, 6, 8, 16, 32)}),
    ("overlap (K = 4)", "δ", {delta: ((0.25,) * 4, delta) for delta in (0.25, 0.5, 1, 2, 4, 8)}),
    (
        "one rare class (K = 4, δ = 3)",
        "its prior",
        {rare: ((*[(1 - rare) / 3] * 3, rare), 3) for rare in RARE_PRIORS},
    ),
    (
        "two rare classes (K = 4, δ = 3)",
        "the prior of each",
        {rare: ((0.5 - rare, 0.5 - rare, rare, rare), 3) for rare in RARE_PRIORS},
    ),
]


def formula(mixture, target):
    """Return z²/(2Z), and its limit ln(1/ε)/Z."""
    swaps = RULES["pcssl"].confusions(mixture)
    Z = swaps.least_exponent
    regret = swaps.cost[swaps.exponent < Z * (1 + 1e-9)].sum()
    return ndtri(target / regret) ** 2 / (2 * Z), np.log(1 / target) / Z


def simulated(priors, delta, target, guess):
    """Return the first whole l from which PC_SSL's simulated excess is within the target."""
    is_sampled = len(priors) <= MOST_SAMPLED_CLASSES
    if not is_sampled and target < max(COLOURS):
        return np.nan
    l = np.unique(np.geomspace(guess / 2, 2.5 * guess, 20).round().astype(int))
    config = {"priors": list(priors), "delta": delta, "l": l.tolist(), "methods": "pcssl"}
    config |= {"estimator": "importance" if is_sampled else "plain", "nRep": 10_000}
    excess = sslmc_cli.run(config, jobs=1).table["excess"]
    last_above = np.flatnonzero(excess > target).max()
    around = [last_above + 1, last_above]
    return np.ceil(np.interp(np.log(target), np.log(excess[around]), l[around]))


def measure(priors, delta, target):
    """Return the simulated labels, the formula and its limit, and the proved range."""
    mixture = build(MixtureSpec(priors, float(delta)))
    predicted, limit = formula(mixture, target)
    necessary = labels_necessary(SwapBound(mixture), target)
    sufficient = labels_sufficient(PCSSLBound(mixture), target, necessary)
    return simulated(priors, delta, target, predicted), predicted, limit, necessary, sufficient


def main():
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    axes = figure.subplots(1, len(PANELS), sharey=True)
    print("x, target: simulated, formula, ln(1/ε)/Z, necessary, sufficient; formula / simulated")
    for axis, (title, x_label, models) in zip(axes, PANELS, strict=True):
        print(title)
        for target, colour in COLOURS.items():
            results = np.array([measure(*model, target) for model in models.values()])
            for x, row in zip(models, results, strict=True):
                print(f"  {x}, {target}: {row.round().tolist()}; {row[1] / row[0]:.2f}", flush=True)
            x, (labels, predicted, _, necessary, sufficient) = list(models), results.T
            name = f"ε = $10^{{{np.log10(target):.0f}}}$"
            axis.plot(x, predicted, color=colour, label=f"formula, {name}")
            axis.plot(x, labels, "o", color=colour, markersize=4, label=f"simulated, {name}")
            for ends in (necessary, sufficient):
                label = f"necessary and sufficient, {name}" if ends is necessary else None
                axis.plot(x, ends, "_", color=colour, markersize=11, label=label)
        axis.set(xscale="log", yscale="log", xlabel=x_label)
        axis.set_title(title, fontsize=10)
        axis.set_xticks(x, [f"{value:g}" for value in x])
        axis.xaxis.set_minor_formatter(NullFormatter())
        axis.tick_params(axis="x", which="minor", length=0)
        axis.tick_params(axis="x", labelsize=8.5)
        axis.grid(alpha=0.25)
    axes[0].set_ylabel("labels that PC_SSL needs")
    handles, names = axes[0].get_legend_handles_labels()
    order = [0, 3, 1, 4, 2, 5]  # a row of the legend for each target
    legend = [handles[i] for i in order], [names[i] for i in order]
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURE, dpi=140, metadata={"Software": None})


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main()
