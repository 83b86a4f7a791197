"""The Data panel: load a table, look at it, pick the target, and hold rows out."""

import hashlib
import inspect
import os
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.compat.ipywidgets import take_uploads
from nbkit.data.frames import as_pandas, require_column, require_frame
from nbkit.data.loading import load
from nbkit.data.profile.profiling import Profile
from nbkit.errors import InputError, counted, listing, unknown
from nbkit.files import PathLike, written_aside
from nbkit.home import workspace_folder
from nbkit.redaction import redacted
from nbkit.ui.html import card, data_table, soft, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, confidential, given, value_of
from nbkit.ui.widgets.state.typed import read_options

_EXAMPLES = ("churn", "iris", "wine", "breast_cancer", "diabetes", "digits")
_PREVIEW_ROWS, _PREVIEW_COLUMNS = 5, 40


class DataPanel(Panel):
    """Load a path, a URL, an upload or an example; pick the target and the columns to drop; hold rows out.

    Parameters
    ----------
    data : DataFrame, path or URL, default None
        The table to start with. A path or URL is read with `load`. ``None`` leaves the choice to the user.
    target : column name, default None
        The column to predict. ``None`` takes the last column.

    Examples
    --------
    >>> import nbkit as nk
    >>> panel = nk.DataPanel(nk.example("iris"))
    >>> panel.wait(), panel.target, len(panel.test)
    (True, 'target', 30)
    """

    def __init__(self, data: pd.DataFrame | PathLike | None = None, target: Hashable | None = None) -> None:
        if not isinstance(data := as_pandas(data), str | os.PathLike | None):
            target_of(data, target)
        self.source = w.Text(placeholder="sales.csv, parts/*.parquet or a URL").add_class("nk-source")
        self.options = w.Text(placeholder="sep=';', na_values=-200").add_class("nk-options")
        self.load_button = parts.button("Load", "folder-open", primary=True).add_class("nk-load")
        self.upload = w.FileUpload(description="Upload").add_class("nk-upload")
        self.upload.tooltip = "Up to 10 MB"
        self.example = w.Dropdown(options=_EXAMPLES, value=None).add_class("nk-example")
        self.target_choice = w.Dropdown().add_class("nk-target")
        self.drop_choice = w.SelectMultiple(rows=4).add_class("nk-drop")
        self.test_percent = w.BoundedIntText(20, min=1, max=90).add_class("nk-test-size")
        self.preview, self.report = parts.text().add_class("nk-wide"), parts.text()
        self._choices = parts.row(
            parts.field("Target: the column to predict", self.target_choice, 220),
            parts.field("Columns to drop (Ctrl-click for several)", self.drop_choice, 260),
            parts.field("Held out for testing, %", self.test_percent, 150),
            align="flex-start",
        )
        sources = parts.row(
            parts.field("Path or URL", self.source, 200, grow=True),
            parts.field("Options of nk.load", self.options, 170),
            self.load_button,
            parts.field("or a file of yours", self.upload, 110),
            parts.field("or an example", self.example, 120),
        )
        super().__init__("data", [sources, self._choices], [self.preview, self.report])
        self._data: Traced | None = None
        self._profile: Traced | None = None
        self.halves: tuple[Traced, Traced] | None = None
        self._on(self._load_source, self.load_button)
        self._on(self._load_upload, self.upload)
        self._on(self._load_example, self.example)
        self._on(self._choose, self.target_choice, self.drop_choice, self.test_percent)
        for box in (self.source, self.options):
            box.on_msg(lambda _, content, __: content.get("event") == "submit" and self.load_button.click())
        if isinstance(data, str | os.PathLike):
            self.source.value = os.fspath(data)
            self._act(lambda: self._load_source(target))
        elif data is not None:
            table = given(data, "data")
            self._load("Your table", lambda: table, target)
        self._refresh()

    @property
    def data(self) -> pd.DataFrame | None:
        """The table as it was loaded."""
        return value_of(self._data)

    @property
    def target(self) -> Hashable | None:
        """The name of the column to predict."""
        return self._data and self._data.value.columns.tolist()[self.target_choice.value]

    @property
    def train(self) -> pd.DataFrame | None:
        """The rows to learn from, without the dropped columns."""
        return self.halves and self.halves[0].value

    @property
    def test(self) -> pd.DataFrame | None:
        """The rows that are held out."""
        return self.halves and self.halves[1].value

    @property
    def profile(self) -> Profile | None:
        """The table's `Profile`."""
        return value_of(self._profile)

    def traces(self) -> list[Traced | None]:
        return [self._data, self._profile, *(self.halves or ())]

    def _update(self) -> None:
        parts.reveal(self._choices, self._data)

    def _load_source(self, target: Any = None) -> None:
        # File managers put quotes around a path that they copy.
        source, options = self.source.value.strip().strip("\"'"), read_options(self.options.value)
        if not source:
            raise InputError("Type a path or a URL first, or upload a file, or pick an example.")
        known = list(inspect.signature(load).parameters)[1:]
        for name in options.keys() - known:
            raise unknown("option", name, known)
        with self._quietly():
            self.example.value = None
        place = confidential(source)
        if "storage_options" in options:
            options["storage_options"] = confidential(options["storage_options"], "storage_options")
        if isinstance(options.get("names"), str):
            options["names"] = confidential(options["names"])
        self._load(redacted(source), lambda: NK.call("load", place, **options).named("data"), target)

    def _load_example(self) -> None:
        if name := self.example.value:
            self._load(f"The {name} example", lambda: NK.call("example", name).named("data"))

    def _load_upload(self) -> None:
        def use(path: Path) -> None:
            self.source.value = str(path)
            self._act(self._load_source)

        with self._quietly():
            files = take_uploads(self.upload)
        for name, content in files:
            self._do("load", Job("Keeping the upload", partial(_store_upload, name, content), use))

    def _load(self, title: str, read: Callable[[], Traced], target: Any = None) -> None:
        """Load in the background. The old table stays until that succeeds, so a mistyped path loses nothing."""

        def work() -> tuple[Traced, Any, str]:
            data = read()
            return data, target_of(data.value, target), _preview(title, data.value)

        def show(loaded: tuple[Traced, Any, str]) -> None:
            self._data, chosen, self.preview.value = loaded
            names = self._data.value.columns.tolist()
            with self._quietly():
                options = [(str(name), at) for at, name in enumerate(names)]
                self.drop_choice.value = ()
                self.target_choice.options = self.drop_choice.options = options
                self.target_choice.value = names.index(chosen)
            self._act(self._choose)

        self._do("load", Job("Loading", work, show))

    def _choose(self) -> None:
        self.halves, self._profile, self.report.value = None, None, ""
        self._jobs.drop("profile", "split")
        if not (data := self._data):
            return
        names, target, share = data.value.columns.tolist(), self.target, self.test_percent.value / 100
        dropped = [names[at] for at in self.drop_choice.value]
        if target in dropped:
            raise InputError(f"{listing([target])} is the target, so it cannot be dropped.")
        table = data.call("drop", columns=dropped).named("table") if dropped else data

        def split() -> list[Traced]:
            return NK.call("split", table, target, test_size=share).unpacked("train", "test")

        def keep(halves: list[Traced]) -> None:
            self.halves = halves[0], halves[1]

        def profile() -> tuple[Traced, str]:
            report = NK.call("profile", table, target=target).named("profile")
            return report, replace(report.value, notes=[])._repr_html_()  # The preview has the notes.

        def show(profiled: tuple[Traced, str]) -> None:
            self._profile, self.report.value = profiled

        self._do("split", Job("Holding rows out", split, keep))
        self._do("profile", Job("Profiling", profile, show))


def target_of(data: Any, target: Any) -> Any:
    """Check a table and its target, which is by default the last column."""
    last = require_frame(data).columns.tolist()[-1]
    return last if target is None else require_column(data, target, "target").name


def first_rows(table: pd.DataFrame) -> Any:
    """The corner of a table, as HTML."""
    rest = table.shape[1] - _PREVIEW_COLUMNS
    corner = data_table(table.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS])
    scrolled = tag("div", corner, style="overflow-x:auto")
    return scrolled + soft(f"… and {counted(rest, 'more column')}" if rest > 0 else None)


def _preview(title: str, table: pd.DataFrame) -> str:
    lines = table.attrs.get("load_notes", [])
    summary = tag("summary", counted(len(lines), "load note"), style="cursor:pointer")
    folded = tag("details", summary, *map(soft, lines), open="" if len(lines) <= 4 else None)
    shape = f"{counted(len(table), 'row')} × {counted(table.shape[1], 'column')}"
    return card(title, first_rows(table), folded if lines else None, subtitle=shape)


def _store_upload(name: str, content: memoryview) -> Path:
    """Store an upload in the workspace, where the shown code finds it again and no other file is replaced."""
    folder = workspace_folder() / "uploads" / hashlib.sha256(content).hexdigest()[:12]
    path = folder / (Path(name).name.strip(". ") or "upload")
    with written_aside(path) as scratch:
        scratch.write_bytes(content)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
