"""How whole commands scale with trials, workers, classes, mixtures and rows."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import make_blobs
from timing import SSLMC, cost_of, header, row


def compare(title, commands, rounds=1):
    """Each command's best round, taking turns."""
    costs = [
        [cost_of([*SSLMC, *command.split()]) for command in commands.values()]
        for _ in range(rounds)
    ]
    best = [min(command_costs) for command_costs in zip(*costs, strict=True)]
    for name, cost in zip(commands, best, strict=True):
        relative = cost.seconds / best[0].seconds
        row(title, name, f"{cost.seconds:.2f}", f"{relative:.2f}", f"{cost.megabytes:.0f}")
        title = ""


def write_table(rows):
    X, blob = make_blobs(rows, 20, centers=5, cluster_std=6, random_state=0)
    labels = np.where(np.arange(rows) < 25, blob, -1)
    names = ",".join([*(f"x{n}" for n in range(20)), "kind"])
    np.savetxt(f"{rows}.csv", np.column_stack([X, labels]), "%.6g", ",", header=names, comments="")
    return f"label {rows}.csv --target kind --out out.csv"


def main():
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl_max: 50\n")
    Path("large.yaml").write_text("K: 1000\ndelta: 4\nl: 0..20000 by 500\nnRep: 20\n")
    Path("family.yaml").write_text(
        "K: 5\ndelta: 2\nlayout: random\ndimensions: 10\nmixtures: 100\nl_max: 50\n"
    )
    run = "run x.yaml --fresh --set nRep="
    header("what varies", "run", "seconds", "relative", "MB")
    compare("trials, one worker", {f"nRep = {n}": f"{run}{n} --jobs 1" for n in ("5e5", "5e6")})
    compare("workers, nRep = 1.5e7", {f"`--jobs {n}`": f"{run}1.5e7 --jobs {n}" for n in (2, 1)})
    compare("workers, nRep = 1e4", {"`--jobs 1`": f"{run}1e4 --jobs 1", "default": f"{run}1e4"}, 2)
    large = "K = 1000, δ = 4, 20 trials to l = 20,000"
    compare("classes, one worker", {large: "run large.yaml --fresh --jobs 1"})
    family = "run family.yaml --fresh --jobs"
    title = "100 random mixtures, K = 5, d = 10, nRep = 1e4"
    compare(title, {f"`--jobs {n}`": f"{family} {n}" for n in (2, 1)})
    compare("rows for `sslmc label`", {f"{n:,} × 20": write_table(n) for n in (25_000, 100_000)})
    compare("start-up", {"`--help`": "--help"}, 3)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
