"""Read a target y in which most rows have no label."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from sslmc_cli.arrays import Array, Indices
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
    """Return a mask of the rows of y that have a label, and those labels.

    None, NaN and −1 mean no label, but −1 is a class if classes lists it.
    """
    y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    y = column_or_1d(y, warn=True)
    marks = [mark for mark in NO_LABEL if mark not in classes]
    is_nan, is_marked = pd.isna(y), pd.Series(y, dtype=object).isin(marks).to_numpy()
    if is_nan.any() and is_marked.any() and not classes:
        message = (
            f"{y[is_marked][0]!r} counts as no label, like NaN; if it is a class, give classes"
        )
        warnings.warn(message, stacklevel=4)
    is_labelled = ~(is_nan | is_marked)
    if y.dtype != object:
        return is_labelled, y[is_labelled]
    is_text = {isinstance(label, str) for label in y[is_labelled]}
    if len(is_text) > 1:
        raise ValueError("Unknown label type: y mixes text and numbers")
    if True in is_text:
        return is_labelled, y[is_labelled]
    return is_labelled, np.array(y[is_labelled].tolist())  # as numbers, and no longer objects


def read_target(y: Any, classes: Any, at_random: Any) -> tuple[Array, Target]:
    """Validate y, and return the sorted classes and the labels as indices into them.

    classes lists all the classes, and at_random masks the rows picked at random. Either may be
    None.
    """
    listed = [] if classes is None else [name for name in classes if not pd.isna(name)]
    is_labelled, labels = labelled(y, listed)
    if not listed and set(labels.tolist()) == {1} and -1 in np.asarray(y).tolist():
        # scikit-learn requires this, and one class alone could not be fitted anyway.
        message = "y holds only -1 and 1, taken as two classes; give classes if -1 is no label"
        warnings.warn(message, stacklevel=3)
        is_labelled, labels = labelled(y, [-1, 1])
    if not is_labelled.any():
        raise ValueError("y has no labelled row; at least one label is needed to name a class")
    if labels.dtype != object:
        # Each label twice, or scikit-learn warns that one label a class looks like a regression.
        check_classification_targets(np.repeat(labels, 2))
    names = np.unique(listed or labels)
    if names.dtype.kind == "U" and getattr(classes, "dtype", None) == np.dtype(object):
        names = names.astype(object)  # 8 bytes for each row's class, however long its name
    index_of = {label: index for index, label in enumerate(names.tolist())}
    if unlisted := [label for label in labels.tolist() if label not in index_of]:
        raise ValueError(f"the label {unlisted[0]!r} is not among classes; add it, or correct it")
    if (K := len(names)) < 2:
        raise ValueError("there is only one class; list them all in classes")
    if min(len(is_labelled), MAX_CLASSES) < K:
        raise ValueError(
            f"{K} classes are more than the {len(is_labelled)} rows, or than {MAX_CLASSES}"
        )
    is_assumed_random = at_random is None
    at_random = is_labelled if is_assumed_random else np.asarray(at_random)
    if at_random.dtype != bool or at_random.shape != is_labelled.shape:
        raise ValueError(
            f"at_random must hold True or False for each of the {len(is_labelled)} rows"
        )
    indices = np.array([index_of[label] for label in labels.tolist()])
    return names, Target(
        np.flatnonzero(is_labelled), indices, at_random[is_labelled], K, is_assumed_random
    )
