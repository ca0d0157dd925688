"""A table with the config that gave it, and its figure."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from warnings import warn

from sslmc_cli.comparison.medians import has_several_mixtures
from sslmc_cli.config.names import renamed
from sslmc_cli.config.resolve import Config
from sslmc_cli.experiments import EXPERIMENTS
from sslmc_cli.experiments.base import Case
from sslmc_cli.figures import style
from sslmc_cli.figures.settings import FigureSettings
from sslmc_cli.result_table import Table, aligned, to_csv, to_html
from sslmc_cli.results.case_rows import curves_of
from sslmc_cli.results.markup import as_text
from sslmc_cli.results.overview import is_short, overview, overview_of_mixtures
from sslmc_cli.results.summary import ErrorSummary, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sslmc_cli.figures.panels import StyledFigure


ExperimentConfig = Config[Case, FigureSettings]


class Result:
    """What `run` returns: `table`, a dict of NumPy columns, and `figure`, a matplotlib Figure."""

    def __init__(
        self,
        config: ExperimentConfig,
        table: Table,
        splits: Table | None = None,
        sheet: style.StyleSheet | None = None,
    ) -> None:
        self.splits = splits  # a comparison's error of each method on each split
        self._config, self.table, self._sheet = config, table, sheet or {}

    @property
    def _csv(self) -> str:
        return to_csv(self.table)

    @property
    def _names(self) -> dict[str, str]:
        return self._config.figure_settings.names or {}

    @cached_property
    def _drawn(self) -> "StyledFigure":
        """The figure, drawn from the table alone so that `sslmc plot` gives the same one."""
        from sslmc_cli.figures.typesetting import draw_figure  # it loads matplotlib

        config, curves = self._config, renamed(self._curves, self._names)
        return draw_figure(config.experiment, curves, config.figure_settings, self._sheet)

    @cached_property
    def figure(self) -> "Figure":
        """The matplotlib figure. It is drawn on first use, when its notes arrive as warnings."""
        for note in self.figure_notes:
            warn(note, stacklevel=3)
        return self._drawn

    @property
    def figure_notes(self) -> list[str]:
        """Notes on what the figure fails to show, such as a character that its font lacks."""
        return list(self._drawn.notes)

    @cached_property
    def _curves(self) -> Any:
        return curves_of(self._config.cases, self.table, self.splits)

    @cached_property
    def _summary(self) -> Summary | None:
        """A comparison's summary, which its run prints."""
        return Summary(self._curves, self._names) if self._config.experiment == "compare" else None

    @cached_property
    def summary(self) -> Table | None:
        """The table of `sslmc summary --format csv`, for `error` and `compare`; otherwise None."""
        if self._config.experiment == "error":
            return dict(ErrorSummary(self._curves, self._names).table)
        return dict(self._summary.over_tables) if self._summary else None

    @property
    def _overview(self) -> list[list[str]]:
        """The rows that a run prints: a header, and the summary or each curve's last row."""
        if self._summary:
            return as_text(self._summary.blocks())
        config = self._config
        columns = [*EXPERIMENTS[config.experiment].summary]
        if "difference" in config.figure_settings.plots:
            columns += ["gap", "gap_stderr"]
        if has_several_mixtures(self._curves):
            return overview_of_mixtures(self._curves, columns)
        return overview(self.table, config.cases, columns)

    @property
    def _size(self) -> str:
        return f"{len(next(iter(self.table.values()))):,} rows in .table"

    def __repr__(self) -> str:
        head = f"Result of experiment {self._config.experiment}: .figure, and {self._size}"
        return "\n".join([head, *aligned(self._overview)])

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        _ = self.figure  # gives the figure's notes as warnings
        return self._drawn._repr_png_()

    def _repr_html_(self) -> str:
        """Return the figure and the overview as HTML, for a notebook."""
        png, size = self._repr_png_()
        source = f"data:image/png;base64,{b64encode(png).decode()}"
        rows_caption = "The main columns" if is_short(self.table) else "The last row of each curve,"
        if has_several_mixtures(self._curves):
            rows_caption = "The medians over the mixtures,"
        caption = "The summary" if self._summary else rows_caption
        table = to_html(self._overview, f"{caption} of {self._size}")
        return f'<img src="{source}" width="{size["width"]}" alt="The figure">{table}'


def figure_files(result: Result, name: str, formats: Sequence[str]) -> dict[str, bytes]:
    """Render a result's figure in each format. Return the bytes of each file, by its name."""
    files = style.render(result._drawn, formats)
    return {f"{name}.{suffix}": data for suffix, data in files.items()}
