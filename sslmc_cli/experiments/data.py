"""The settings of real data and of its clusters, and the tables and estimators that they name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from glob import glob
from importlib.metadata import version
from math import inf
from os import PathLike, fspath
from os.path import expanduser, lexists
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainValidator, PrivateAttr, ValidationInfo, WithJsonSchema, model_validator

from sslmc_cli.config.fields import TEXT, choice, chosen, kind, whole, whole_or_infinite
from sslmc_cli.config.roles import Form, Replaces, Role
from sslmc_cli.config.sources import TypedText
from sslmc_cli.config.typed_numbers import as_sequence, count_beside_K
from sslmc_cli.errors import InputError, SettingError, about
from sslmc_cli.estimators import check_clusterer
from sslmc_cli.experiments.methods import MethodRegistry
from sslmc_cli.experiments.settings import MAX_COUNT, MAX_K, WithModel
from sslmc_cli.models.real_table import NO_CLASS
from sslmc_cli.stage1 import BUILT_IN
from sslmc_cli.stage1.base import TableLearner
from sslmc_cli.stage1.clusterer import Clusterer, FittedClusters
from sslmc_cli.stage1.memberships import GivenClusters
from sslmc_cli.tables.arrays import Arrays, bundled
from sslmc_cli.tables.labels import MAX_CLASSES
from sslmc_cli.tables.options import ReadOptions
from sslmc_cli.tables.truth import LoadedTable, read_file, read_truth

BUNDLED_PREFIX = "sklearn:"
ARRAYS = "arrays"

MAX_FITS = 100_000
MOST_FITTED_CLASSES = 1000
FEW_ROWS = 5  # for each of hundreds of classes: such a target holds names or measurements
LONGEST_NAME = 60


@dataclass(frozen=True)
class NamedObject:
    """A table or an estimator, under the name that it has in results and manifests."""

    name: str
    value: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name


class ConfigContext:
    """What the cases of one config share: its folder, its methods, and each table, read once."""

    def __init__(
        self,
        registry: MethodRegistry,
        folder: Path = Path(),
        moved: Mapping[str, str] | None = None,
    ) -> None:
        """Start from a config's folder. moved maps a table's typed name to its path from there."""
        self.registry, self._folder, self._moved = registry, folder, moved or {}
        self._named: dict[str, NamedObject] = {}
        self._tables: dict[tuple[Any, ...], LoadedTable] = {}

    def named(self, name: str, value: Any) -> NamedObject:
        """Name an object. Another object of the same name gets a number after it."""
        for number in range(1, len(self._named) + 2):
            numbered = name if number == 1 else f"{name} {number}"
            named = self._named.setdefault(numbered, NamedObject(numbered, value))
            if named.value is value:
                break
        return named

    def _with_home(self, typed: str) -> Path:
        """Expand ~/ and ~user/, as a shell does. A name such as ~data.csv stays a name."""
        path = Path(typed)
        if len(path.parts) < 2 or lexists(self._folder / path.parts[0]):
            return path
        return Path(expanduser(path))

    def path(self, typed: str) -> Path:
        """Find the file that a typed path means: from the shell's folder, or from the config's."""
        path = self._with_home(typed)
        if getattr(typed, "where", "").startswith("--set") and path.exists():
            return path  # as the shell completed it
        if typed in self._moved and (moved := self._folder / self._moved[typed]).exists():
            return moved
        return self._folder / path

    def files(self, typed: Any) -> list[Any]:
        """List the files that a pattern matches, in order. Any other value stands for itself."""
        name = fspath(typed) if isinstance(typed, str | PathLike) else ""
        if not re.search(r"[*?\[]", name) or self.registry.only_names or self.path(name).exists():
            return [typed]
        where, pattern = getattr(typed, "where", "config"), str(self._with_home(name))
        matches = glob(pattern, recursive=True) if where.startswith("--set") else []
        if not (matches := matches or glob(pattern, root_dir=self._folder, recursive=True)):
            raise InputError(f"no file matches {self._folder / pattern}")
        return [TypedText.at(Path(file).as_posix(), where) for file in sorted(matches)]

    def table(self, source: NamedObject, options: ReadOptions) -> LoadedTable:
        """Read a table of data, unless another case has read it with the same options."""
        key = source.name, options
        if key not in self._tables:
            try:
                self._tables[key] = _read_table(source, options)
            except SettingError:
                raise
            except InputError as error:
                raise SettingError("data", str(error)) from None
        return self._tables[key]


def _read_table(source: NamedObject, options: ReadOptions) -> LoadedTable:
    """Read one of scikit-learn's tables, the arrays (X, y), or a file."""
    if source.name.lower().startswith(BUNDLED_PREFIX):
        name = source.name.partition(":")[2].strip().lower()
        table = bundled(name, options.classes)
        with about(source.name):
            return read_truth(table, options)
    if not isinstance(path := source.value, Path):
        X, y = source.value
        return read_truth(Arrays(X, y, options.classes), options)
    if source.name.startswith(ARRAYS) and not path.suffix and not path.exists():
        raise InputError("this result came from (X, y), so run it from Python with them again")
    return read_file(path, options)


def _source(value: Any, info: ValidationInfo) -> NamedObject:
    """Read the key data: a path or the arrays (X, y), with the name that results give it."""
    assert info.context
    if isinstance(value, tuple) and len(value) == 2:
        return info.context.named(ARRAYS, value)
    if not isinstance(value, str | PathLike):
        raise InputError("give a file's path, sklearn:digits, or from Python the tuple (X, y)")
    typed = value if isinstance(value, str) else fspath(value)
    return NamedObject(str(typed), info.context.path(typed))


def _learner(value: Any, info: ValidationInfo) -> NamedObject:
    """Read the key learner: a built-in name, or a user's clusterer, which is named by its repr."""
    assert info.context
    if isinstance(value, str):
        if info.context.registry.only_names:
            return NamedObject(str(value))
        try:
            return NamedObject(chosen(value, BUILT_IN))
        except InputError as error:
            raise InputError(f"{error} (from Python, also a scikit-learn clusterer)") from None
    check_clusterer(value)
    if len(name := " ".join(repr(value).replace(",", " ").split())) > LONGEST_NAME:
        steps = getattr(value, "steps", [("", value)])
        name = " + ".join(type(step).__name__ for _, step in steps)
    return info.context.named(name, value)


def _names(value: Any) -> tuple[str, ...]:
    """Read names of columns or classes, from a list or from text with commas."""
    names = as_sequence(value)
    names = str(value).split(",") if names is None else names
    if not names or not all(isinstance(name, str | int | float) for name in names):
        raise InputError("list names or numbers, and put a word such as null in 'quotes'")
    return tuple(str(name).strip() for name in names)


DATA = PlainValidator(_source), WithJsonSchema({"type": "string"}), Form.VERBATIM
LEARNER = PlainValidator(_learner), WithJsonSchema({"enum": list(BUILT_IN)})
NAMES = *kind(_names, {"type": ["string", "number", "array"]}), Form.LIST
FAMILY_KEYS = ("layout", "dimensions", "mixtures", "mixture")
MIXTURE_KEYS = ("delta", "sigma", "components", "priors", *FAMILY_KEYS)
READING_KEYS = ("target", "features", "ignore", "classes", "missing", "encoding", "decimal")


class WithData(WithModel):
    """The keys that make a table the truth, and that say how Stage 1 finds its clusters."""

    data: Annotated[NamedObject | None, *DATA, Replaces("K", *MIXTURE_KEYS)] = None
    """The truth is this table: a path, a pattern, or sklearn: and a name, such as iris."""
    target: Annotated[str | None, *TEXT] = None
    """The table's column of classes."""
    features: Annotated[tuple[str, ...] | None, *NAMES, Role.CONDITION] = None
    """The columns of features, or all; by default the numeric ones, and ARFF's nominal ones."""
    ignore: Annotated[tuple[str, ...] | None, *NAMES, Role.CONDITION] = None
    """Columns that are no features."""
    classes: Annotated[tuple[str, ...] | None, *NAMES] = None
    """All the table's classes, where one could be taken for a missing value or a typo."""
    missing: Annotated[tuple[str, ...] | None, *NAMES] = None
    """What marks a gap, such as -999 or lost; not 999 says that 999 is a number."""
    encoding: Annotated[str | None, *TEXT] = None
    """The file's encoding, if it is not UTF-8."""
    decimal: Annotated[str | None, *choice(".", ","), Form.VERBATIM] = None
    """The decimal mark, where the file does not show it."""
    memberships: Annotated[
        tuple[str, ...] | None,
        *NAMES,
        Role.CLUSTERING,
        Replaces("learner", "clusters", "clusters_per_K"),
    ] = None
    """Stage 1 is given: a column of probabilities for each cluster, or one of cluster names."""
    learner: Annotated[NamedObject | None, *LEARNER, Role.CLUSTERING, Replaces("memberships")] = (
        None
    )
    """Stage 1 is fitted by scikit-learn; with data, gaussian if not given."""
    clusters: Annotated[
        int | None, *whole(2, MAX_K, count_beside_K), Role.CLUSTERING, Replaces("clusters_per_K")
    ] = None
    """The number of clusters that the learner fits; K if not given."""
    fits: Annotated[int, *whole(1, MAX_FITS), Role.SPLITS] = 20
    """How often the learner is fitted. The trials are shared among the fits."""
    u: Annotated[float, *whole_or_infinite(1, MAX_COUNT), Role.SPLITS] = inf
    """The number of unlabelled points for Stage 1; of a table, all rows if not given."""
    scale: Annotated[str | None, *choice("range", "standard", "none"), Role.METHOD_INPUT] = None
    """How a table's columns are scaled, for the learner and all methods; range if not given."""

    _table: LoadedTable | None = PrivateAttr(None)
    _table_learner: TableLearner | None = PrivateAttr(None)
    _is_only_named: bool = PrivateAttr(False)  # for drawing, which needs no table and no learner

    @classmethod
    def expanded(cls, key: str, text: Any, context: ConfigContext | None) -> list[Any]:
        return context.files(text) if key == "data" and context else [text]

    @model_validator(mode="after")
    def _complete_model(self, info: ValidationInfo) -> Self:
        context: ConfigContext | None = info.context
        self._is_only_named = bool(context and context.registry.only_names)
        if not self.data:
            self.refuse("needs data, a table; the number of classes is K", "classes")
            self.refuse("needs data, a table", *READING_KEYS, "memberships")
            self.complete_mixture()
        elif context and not self._is_only_named:
            self._read(self.data, context)
        return self

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            self.target,
            self.classes or (),
            self.features or (),
            self.ignore or (),
            self.memberships or (),
            self.encoding or "utf-8",
            self.decimal,
            self.missing or (),
            in_config=True,
        )

    def _read(self, source: NamedObject, context: ConfigContext) -> None:
        """Load the case's table of data, and take K from its classes."""
        self.refuse("data does not support it", *MIXTURE_KEYS)
        self._table = context.table(source, self.read_options)
        K = len(self._table.data.priors)
        if K > MAX_K:
            raise SettingError("target", f"it holds {K:,} classes, past the limit of {MAX_K:,}")
        if max(MAX_CLASSES, len(self._table.data.classes) / FEW_ROWS) < K:
            raise SettingError("target", f"its {K:,} different values are too many for classes")
        if self.K not in (0, K):
            raise SettingError("K", f"is {self.K}, but {source} has {K} classes")
        self.K = K

    def _clusterer(self, learner: NamedObject, clusters: int | None) -> Clusterer:
        """Build the built-in or the user's clusterer that Stage 1 will fit."""
        if self.K > MOST_FITTED_CLASSES:
            problem = f"{self.K:,} classes are past the limit of {MOST_FITTED_CLASSES:,}"
            raise SettingError("target" if self.data else "K", f"{problem} with a learner")
        if learner.value is None:
            return Clusterer(learner.name, clusters or self.K)
        try:
            return Clusterer.of_user(learner.name, clusters, learner.value)
        except InputError as error:
            raise SettingError("learner", str(error)) from None

    def choose_learner(self, clusters: int | None, u: float) -> int | None:
        """Set up Stage 1 on u rows, and return its number of clusters if that is known."""
        # A layout's axes share one unit, and scaling would shrink just those that part the classes.
        scale = self.scale or ("range" if self._is_papers_line else "none")
        if self.memberships:
            self.refuse("does not go with memberships, which give Stage 1", "learner")
            self._table_learner = GivenClusters(scale=scale)
        else:
            self.learner = self.learner or NamedObject(next(iter(BUILT_IN)))
            clusterer = self._clusterer(self.learner, clusters)
            self._table_learner = FittedClusters(clusterer, u, fits=self.fits, scale=scale)
        M = self._table_learner.clusters(self._table and self._table.data)
        key = "memberships" if self.memberships else "clusters" if self.clusters else "learner"
        if clusters not in (None, M):
            raise SettingError("clusters", f"is {clusters}, but memberships has {M}")
        if M and M < self.K:
            raise SettingError(key, f"{M} clusters are fewer than the {self.K} classes")
        if M and M > MAX_K:
            raise SettingError(key, f"{M:,} clusters are past the limit of {MAX_K:,}")
        return M

    @property
    def tables(self) -> dict[str, LoadedTable]:
        return {str(self.data): self._table} if self._table else {}

    @property
    def libraries(self) -> dict[str, str]:
        return {"scikit-learn": version("scikit-learn")} if self.learner else {}

    def unused_settings(self) -> dict[str, str]:
        unused = {} if self.learner else {"fits": "without a learner"}
        if not self._table_learner:
            unused["clusters"] = "without a learner"
        if self._table:
            unused |= dict.fromkeys(self._table.unsupported_keys, "on a table in this format")
        return unused

    def table_notes(self, *, needs_features: bool) -> list[str]:
        """Return one note on how the table was read: its features, and rows without a class."""
        if not (table := self._table):
            return []
        notes = [*(table.feature_notes if needs_features else ()), *table.notes]
        if unlabelled := (table.data.classes == NO_CLASS).sum():
            notes.append(
                f"rows without a class, which get no label and measure no error: {unlabelled:,}"
            )
        return [f"{self.data}: {'; '.join(notes)}"] if notes else []
