"""What it costs `sslmc run` to refuse a table past the limits, in each format. POSIX only."""

import gzip
import os
import subprocess
import sys
from multiprocessing import Process
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

WORDS = np.array([f"v{value}" for value in range(100)])


def csv_header(features: int) -> str:
    return "".join(f"c{place}," for place in range(features)) + "y\n"


def arff_header(features: int, kind: str) -> str:
    attributes = "".join(f"@attribute c{place} {kind}\n" for place in range(features))
    return f"@relation t\n{attributes}@attribute y {{a,b}}\n@data\n"


def write_tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    np.savez(folder / "int8.npz", X=np.zeros((300_000, 1000), np.int8), y=np.arange(300_000) % 2)
    np.savez(folder / "wide.npz", X=rng.random((20, 60_000)), y=np.arange(20) % 2)
    words = "".join(",".join(rng.choice(WORDS, 400)) + f",{y}\n" for y in "ab" * 5000)
    full_row = "1," * 999 + "a\n"
    texts = {
        "nominal.arff": arff_header(400, f"{{{','.join(WORDS)}}}") + words,
        "sparse.arff": arff_header(19_999, "real") + "{0 1, 19999 b}\n" * 14_000,
        "words.csv": csv_header(400) + words,
        "short_rows.csv": csv_header(999) + full_row * 300 + "1,2\n" * 480_000,
        "gaps.csv": csv_header(999) + full_row * 300 + ("1,2" + "," * 998 + "a\n") * 480_000,
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "large.csv.gz").write_bytes(gzip.compress(full_row.encode() * 300_000, 1))


def refuse(table: Path) -> tuple[float, int, str]:
    """Return the CPU seconds, the peak memory in MB, and the message."""
    config = table.with_name("config.yaml")
    config.write_text(f"experiment: compare\ndata: {table.name}\ntarget: y\nfeatures: all\n")
    command = [sys.executable, "-m", "sslmc_cli", "run", config.name]
    with subprocess.Popen(command, cwd=table.parent, stderr=subprocess.PIPE, text=True) as run:
        message = run.stderr.read()
        _, _, usage = os.wait4(run.pid, 0)
    megabytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return usage.ru_utime + usage.ru_stime, megabytes, message.rpartition(f"{table.name}: ")[2]


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        # In a process of its own, since a child's peak memory starts at its parent's.
        (writer := Process(target=write_tables, args=(Path(name),))).start()
        writer.join()
        for table in [Path(name, "absent.csv"), *sorted(Path(name).iterdir())]:
            seconds, megabytes, message = refuse(table)
            print(f"{table.name:15} {seconds:4.1f} s {megabytes:4} MB  {message.strip()[:70]}")
