"""`make figures`, against the first release in the same run. Needs git, and psutil."""

import os
import subprocess
import sys
import tarfile
import time
from compileall import compile_dir
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

RELEASE = "ec4b947"
ROOT = Path(__file__).resolve().parent.parent
NAMES = [*(f"fig{number}" for number in range(1, 13)), "table2", "l3"]
ROUNDS = 3
SAMPLE_SECONDS = 0.05


def tree_megabytes(root, known):
    """Resident memory, summed: pages that processes share count once for each."""
    total = 0
    for process in [root, *known]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 2**20


def measure(checkout, out, *options):
    """Each checkout runs its own code on its own configs. Returns seconds and peak megabytes."""
    configs = [f"configs/{name}.yaml" for name in NAMES]
    command = [
        sys.executable,
        "-m",
        "sslmc_cli",
        "run",
        "--fresh",
        *configs,
        "--out",
        out,
        *options,
    ]
    start, peak, children = time.perf_counter(), 0.0, []
    process = psutil.Popen(
        command,
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    samples = 0
    while process.poll() is None:
        if samples % 10 == 0:  # listing processes is slow, and would take from the run
            with suppress(psutil.Error):
                children = process.children(recursive=True)
        peak, samples = max(peak, tree_megabytes(process, children)), samples + 1
        time.sleep(SAMPLE_SECONDS)
    if process.returncode:
        sys.exit(f"in {checkout}, this failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, peak


def main(folder, rounds):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder / "release", filter="data")
    for checkout in (folder / "release", ROOT):  # as an install would
        compile_dir(checkout / "sslmc_cli", quiet=1)
    runs = {
        RELEASE: (folder / "release", folder / "old"),
        "today": (ROOT, folder / "new"),
        "today, --jobs 1": (ROOT, folder / "one", "--jobs", "1"),
    }
    results = [{name: measure(*run) for name, run in runs.items()} for _ in range(rounds)]
    print(f"\nThe paper's figures on {os.cpu_count()} cores: {rounds} rounds, taking turns.\n")
    print(f"| code | seconds, median | share of {RELEASE}'s time | peak MB, all processes |")
    print("|---|---|---|---|")
    for name in runs:
        seconds, megabytes = zip(*(own[name] for own in results), strict=True)
        shares = [own[name][0] / own[RELEASE][0] for own in results]
        spread = f"{median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"
        print(f"| {name} | {median(seconds):.1f} | {spread} | {max(megabytes):.0f} |")
    for file in (folder / "one").glob("*.*"):
        if file.is_file() and file.read_bytes() != (folder / "new" / file.name).read_bytes():
            sys.exit(f"{file.name} depends on the number of workers")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), int(sys.argv[1]) if len(sys.argv) > 1 else ROUNDS)
