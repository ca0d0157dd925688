"""How whole commands scale with trials, workers, classes and rows. Needs Linux or macOS."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import make_blobs

ROUNDS = 3
# A process inherits its parent's peak memory, so a small one starts each command.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "sslmc_cli", *sys.argv[1:]], capture_output=True, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


def measure(*commands, rounds=ROUNDS):
    """The best seconds of each command, taking turns, and its largest process's peak megabytes."""
    results = []
    for command in commands * rounds:
        report = subprocess.check_output([sys.executable, "-c", STOPWATCH, *command.split()])
        seconds, peak = map(float, report.split())
        results.append((seconds, peak / UNITS_PER_MEGABYTE))
    return np.reshape(results, (rounds, len(commands), 2)).min(axis=0)


def compare(title, commands, rounds=ROUNDS):
    results = measure(*commands.values(), rounds=rounds)
    for name, (seconds, megabytes) in zip(commands, results, strict=True):
        ratio = f"{seconds / results[0, 0]:.2f}"
        print(f"| {title} | {name} | {seconds:.2f} | {ratio} | {megabytes:.0f} |", flush=True)


def write_table(rows):
    X, blob = make_blobs(rows, 20, centers=5, cluster_std=6, random_state=0)
    labels = np.where(np.arange(rows) < 25, blob, -1)
    header = ",".join([*(f"x{n}" for n in range(20)), "kind"])
    np.savetxt(f"{rows}.csv", np.column_stack([X, labels]), "%.6g", ",", header=header, comments="")
    return f"label {rows}.csv --target kind --out out.csv"


def main():
    Path("x.yaml").write_text("K: 3\ndelta: 1\nl_max: 50\n")
    Path("large.yaml").write_text("K: 1000\ndelta: 4\nl: 0..20000 by 500\nnRep: 20\n")
    run = "run x.yaml --fresh --set nRep="
    print("\n| what varies | run | seconds | relative | MB |\n|---|---|---|---|---|")
    compare("trials", {f"nRep = {n}": f"{run}{n} --jobs 1" for n in ("3e6", "3e7")}, rounds=1)
    compare(
        "workers, nRep = 2e7", {f"--jobs {n}": f"{run}2e7 --jobs {n}" for n in (2, 1)}, rounds=2
    )
    compare("workers, nRep = 1e4", {"--jobs 1": f"{run}1e4 --jobs 1", "default": f"{run}1e4"})
    compare("classes", {"K = 1000, 20 trials to l = 20,000": "run large.yaml --fresh --jobs 1"})
    compare("rows to label", {f"{n:,} × 20": write_table(n) for n in (25_000, 100_000)}, rounds=2)
    compare("start-up", {"--help": "--help"})


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
