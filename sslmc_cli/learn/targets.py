"""A target in which most rows have no label."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.tables.labels import MAX_CLASSES

NO_LABEL = (-1, "-1", "nan", "")  # beside None and NaN; NumPy makes text of those in a list of text


@dataclass(frozen=True)
class Target:
    """The labels: each one's row, its class, and whether its row was picked at random."""

    rows: Indices
    classes: Indices
    at_random: Array
    K: int
    is_assumed_random: bool  # nobody said how the rows were picked


def labelled(y: Any, classes: list[Any]) -> tuple[Array, Array]:
    """Which rows have a label, and those labels. −1 is a class only if classes says so."""
    y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    y = column_or_1d(y, warn=True)
    marks = [mark for mark in NO_LABEL if mark not in classes]
    missing, marked = pd.isna(y), pd.Series(y, dtype=object).isin(marks).to_numpy()
    if missing.any() and marked.any() and not classes:
        message = f"{y[marked][0]!r} counts as no label, like NaN; if it is a class, give classes"
        warnings.warn(message, stacklevel=4)
    known = ~(missing | marked)
    if y.dtype != object:
        return known, y[known]
    if len(is_text := {isinstance(label, str) for label in y[known]}) > 1:
        raise ValueError("Unknown label type: y mixes text and numbers")
    return known, y[known] if True in is_text else np.array(y[known].tolist())


def read_target(y: Any, classes: Any, at_random: Any) -> tuple[Array, Target]:
    """The sorted classes, and the labels as places among them."""
    named = [] if classes is None else [name for name in classes if not pd.isna(name)]
    known, given = labelled(y, named)
    if not named and set(given.tolist()) == {1} and -1 in np.asarray(y).tolist():
        # scikit-learn requires this, and one class alone could not be fitted anyway.
        message = "y holds only -1 and 1, taken as two classes; give classes if -1 is no label"
        warnings.warn(message, stacklevel=3)
        known, given = labelled(y, [-1, 1])
    if not known.any():
        raise ValueError("y has no labelled row; at least one label is needed to name a class")
    if given.dtype != object:
        # Each label twice, or scikit-learn warns that one label a class looks like a regression.
        check_classification_targets(np.repeat(given, 2))
    found = np.unique(named or given)
    if found.dtype.kind == "U" and getattr(classes, "dtype", None) == np.dtype(object):
        found = found.astype(object)  # 8 bytes for each row's class, however long its name
    place = {label: n for n, label in enumerate(found.tolist())}
    if missing := [label for label in given.tolist() if label not in place]:
        raise ValueError(f"the label {missing[0]!r} is not among classes")
    if (K := len(found)) < 2:
        raise ValueError("there is only one class; list them all in classes")
    if min(len(known), MAX_CLASSES) < K:
        raise ValueError(f"{K} classes are more than the {len(known)} rows, or than {MAX_CLASSES}")
    is_assumed_random = at_random is None
    at_random = known if is_assumed_random else np.asarray(at_random)
    if at_random.dtype != bool or at_random.shape != known.shape:
        raise ValueError(f"at_random must hold True or False for each of the {len(known)} rows")
    places = np.array([place[label] for label in given.tolist()])
    return found, Target(np.flatnonzero(known), places, at_random[known], K, is_assumed_random)
