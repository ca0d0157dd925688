"""`make figures`, on all cores and on one, in alternation with an earlier release's.

Its files must have the same bytes with any number of workers. The peer is taken from git.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import SSLMC, cost_of, header, row

ROOT = Path(__file__).resolve().parent.parent
NAMES = [*(f"fig{number}" for number in range(1, 13)), "table2", "l3"]
PEER = "9219dfb"  # the fastest earlier release
ROUNDS = 5


def cost_in(checkout, out, *options):
    configs = [f"configs/{name}.yaml" for name in NAMES]
    command = [*SSLMC, "run", "--fresh", *configs, "--out", out, *options]
    return cost_of(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)})


def main(folder):
    (peer := folder / "peer").mkdir()
    archive = subprocess.run(["git", "archive", PEER], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=peer, input=archive.stdout, check=True)
    cores = f"{os.cpu_count()} cores"
    runs = {
        f"{PEER}, on {cores}": (peer, folder / "earlier"),
        f"today, on {cores}": (ROOT, folder / "all"),
        "today, with `--jobs 1`": (ROOT, folder / "one", "--jobs", "1"),
    }
    # The first round compiles, and is left out.
    _, *rounds = ([cost_in(*run) for run in runs.values()] for _ in range(1 + ROUNDS))
    header("run", "seconds", f"times {PEER}'s", "CPU seconds", "MB")
    for place, name in enumerate(runs):
        seconds, cpu_seconds, megabytes = zip(*(costs[place] for costs in rounds), strict=True)
        ratios = [costs[place].seconds / costs[0].seconds for costs in rounds]
        row(
            name,
            f"{min(seconds):.1f} to {max(seconds):.1f}",
            f"{min(ratios):.2f} to {max(ratios):.2f}",
            f"{min(cpu_seconds):.1f} to {max(cpu_seconds):.1f}",
            f"{max(megabytes):.0f}",
        )
    for file in (folder / "one").glob("*.*"):
        if file.is_file() and file.read_bytes() != (folder / "all" / file.name).read_bytes():
            sys.exit(f"{file.name} depends on the number of workers")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
