"""`make figures`, on all cores and on one. Their files must have the same bytes."""

import os
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from timing import SSLMC, cost_of, header, row

CONFIGS = Path(__file__).resolve().parent.parent / "configs"
NAMES = [*(f"fig{number}" for number in range(1, 13)), "table2", "l3"]
ROUNDS = 2


def main(folder):
    run = [*SSLMC, "run", "--fresh", *(CONFIGS / f"{name}.yaml" for name in NAMES), "--out"]
    commands = {
        f"default, on {os.cpu_count()} cores": [*run, folder / "all"],
        "`--jobs 1`": [*run, folder / "one", "--jobs", "1"],
    }
    rounds = [{name: cost_of(own) for name, own in commands.items()} for _ in range(ROUNDS)]
    header("workers", "seconds", "MB")
    for name in commands:
        seconds, _, megabytes = zip(*(own[name] for own in rounds), strict=True)
        row(name, f"{median(seconds):.1f}", f"{max(megabytes):.0f}")
    for file in (folder / "one").glob("*.*"):
        if file.is_file() and file.read_bytes() != (folder / "all" / file.name).read_bytes():
            sys.exit(f"{file.name} depends on the number of workers")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
