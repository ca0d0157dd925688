"""A table in ARFF, as Weka, OpenML and KEEL give it. Its header says what each column holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from io import BytesIO, TextIOWrapper
from pathlib import Path

import numpy as np

from sslmc_cli.errors import InputError, about, listed, quoted
from sslmc_cli.models.arrays import Array
from sslmc_cli.tables.sheet import MAX_BYTES
from sslmc_cli.tables.text import ARFF, file_bytes
from sslmc_cli.tables.truth import LoadedTable, from_columns, require_columns, with_medians


def is_arff(path: Path) -> bool:
    if path.suffix.lower() == ".arff":
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with suppress(OSError), path.open("rb") as file:  # the reader says what is wrong
        return bool(ARFF.match(file.read(2**20)))
    return False


def _columns(content: bytes) -> dict[str, Array]:
    """Numbers, with NaN for a gap; or names, with "" for one."""
    from scipy.io.arff import loadarff

    try:
        rows, header = loadarff(TextIOWrapper(BytesIO(content), "utf-8-sig"))
    except Exception as error:  # SciPy's reader raises many kinds
        raise InputError(
            f"SciPy cannot read this ARFF ({quoted(error or type(error).__name__)}); it takes "
            "dense rows of numbers and of ASCII names. Mend it, or save it as CSV"
        ) from None
    if not len(rows):
        raise InputError("there are no rows below @data")
    return {
        name: np.where(rows[name] == b"?", "", rows[name].astype(str))
        if kind == "nominal"
        else rows[name]
        for name, kind in zip(header.names(), header.types(), strict=True)
    }


def read_arff(
    path: Path, target: str | None, features: Sequence[str], memberships: Sequence[str]
) -> LoadedTable:
    """The target is the last column by default. A nominal feature has an axis for each value."""
    with about(path):
        columns = _columns(content := file_bytes(path, MAX_BYTES))
        target = target or list(columns)[-1]
        require_columns(columns, [target, *features, *memberships])
        axes, dates = {name: columns[name] for name in memberships}, []
        names = [name for name in features or columns if name not in (target, *memberships)]
        for name in names:
            if (values := columns[name]).dtype.kind == "f":
                axes[name] = values
            elif values.dtype.kind == "U":
                for value in np.setdiff1d(values, ""):
                    axes[f"{name}={value}"] = np.where(values == "", np.nan, values == value)
            else:
                dates.append(name)
        table = from_columns(axes, columns[target], (), memberships)
    notes = [f"the classes are {target}", f"used: {listed([n for n in names if n not in dates])}"]
    if dates:
        notes.append(f"left out (date): {listed(dates)}")
    if gaps := np.isnan(table.data.x).sum():
        notes.append(f"empty cells, which count as their column's median: {gaps:,}")
    digest = sha256(content).hexdigest()
    return replace(
        table, data=with_medians(table.data), sha256=digest, path=path, feature_notes=tuple(notes)
    )
