"""Give every degenerate table to every route, and list those that end in NaN or a raw warning.

Usage: python benchmarks/degenerate_tables.py [SEED]
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from degenerate import COLUMNS, ROUTES, SHAPES, table


def main():
    seed, failures = int(sys.argv[1]) if sys.argv[1:] else 0, 0
    runs = list(product(COLUMNS, SHAPES, ROUTES))
    for column, shape, (check, options) in runs:
        with TemporaryDirectory() as folder:
            try:
                check(*table(column, shape, seed), Path(folder), **options)
            except Exception as error:
                failures += 1
                reason = " ".join(str(error).split())[:160]
                print(f"{column}, {shape} | {check.__name__} {options} | {reason}", flush=True)
    print(f"{failures} of {len(runs)} runs failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
