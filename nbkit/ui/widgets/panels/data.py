"""The Data panel: load a table, look at it, pick the target, and hold rows out."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.data.frames import as_pandas, require_column, require_frame
from nbkit.data.profile.profiling import Profile
from nbkit.data.splitting.structure import PartRecord
from nbkit.errors import InputError, counted, listing
from nbkit.files import PathLike
from nbkit.ui.html import card, notes, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.files import LoadingPanel, TypedFile, first_rows, load_notes
from nbkit.ui.widgets.state.default_target import doubt_about_last
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import read_share
from nbkit.ui.widgets.state.unfinished import key_of
from nbkit.ui.widgets.state.wording import for_panel

_EXAMPLES = ("churn", "iris", "wine", "breast_cancer", "diabetes", "digits")
_DECIDE, _NONE, _USUAL_SHARE = -1, -2, 0.2
_WELCOME = "Begin with a table: type its path and press Load, upload a file, or pick an example."
NO_TABLE = "Load a table and choose its target first."
_WHICH_TARGET = "Choose a column under “Target: what to predict”."


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """A table and where it came from: a `file`, an `example`, or else the caller.

    See `key_of` for `key`, and `doubt_about_last` for `doubt`.
    """

    data: Traced
    title: str
    key: str
    preview: str
    doubt: str
    file: TypedFile | None = None
    example: str | None = None

    @property
    def names(self) -> list[Any]:
        return self.data.value.columns.tolist()

    @property
    def source(self) -> dict[str, Any] | None:
        """What `DataPanel.reload` needs, if it can be written down."""
        if self.file:
            return None if self.file.has_secret else asdict(self.file)
        return {"example": self.example} if self.example else None


@dataclass(frozen=True, eq=False)
class SplitTable:
    """The `train` and `test` rows that the controls' `settings` make of a table."""

    loaded: LoadedTable
    settings: dict[str, Any]
    target: Hashable
    train: Traced
    test: Traced


class DataPanel(LoadingPanel):
    """Load a path, a URL, an upload or an example; pick the target and the columns to drop; hold rows out.

    Parameters
    ----------
    data : DataFrame, path or URL, default None
        The table to start with. A path or URL is read with `load`. ``None`` leaves the choice to the user.
    target : column name, default None
        The column to predict. ``None`` takes the last column, or asks if that is an unlikely target.

    Examples
    --------
    >>> import nbkit as nk
    >>> panel = nk.DataPanel(nk.example("iris"))
    >>> panel.wait(), panel.target, len(panel.test)
    (True, 'target', 30)
    """

    def __init__(self, data: pd.DataFrame | PathLike | None = None, target: Hashable | None = None) -> None:
        data = checked_start(data, target)
        self.example = w.Dropdown(options=_EXAMPLES, value=None).add_class("nk-example")
        self.target_choice = w.Dropdown().add_class("nk-target")
        self.held_out = parts.NumberBox("20%").add_class("nk-held-out")
        self.time_choice, self.group_choice = (
            w.Dropdown().add_class("nk-time"),
            w.Dropdown().add_class("nk-groups"),
        )
        self.drop_choice = w.SelectMultiple(rows=3).add_class("nk-drop")
        self.outcome = parts.text().add_class("nk-outcome")
        self.preview, self.report = parts.text().add_class("nk-wide"), parts.text()
        self.target_row = parts.row(parts.field("Target: what to predict", self.target_choice, 150))
        holding_out = parts.row(
            parts.field("Held out", self.held_out, 75),
            parts.field("Time column", self.time_choice, 110),
            parts.field("Group column", self.group_choice, 110),
            parts.field("Columns to drop (Ctrl-click)", self.drop_choice, 195),
        ).add_class("nk-from-top")
        self._choices = w.VBox([self.target_row, holding_out]).add_class("nk-ruled")
        example = parts.field("or an example", self.example, 100)
        super().__init__(
            "data", "Load", [example], [self._choices], [self.outcome, self.preview, self.report]
        )
        self._controls = {
            "target": self.target_choice,
            "drop": self.drop_choice,
            "held_out": self.held_out,
            "time": self.time_choice,
            "groups": self.group_choice,
        }
        self.loaded: LoadedTable | None = None
        self.split: SplitTable | None = None
        self._profile: Traced | None = None
        self._on(self._load_example, self.example)
        self._on(self._choose, *self._controls.values())
        self.begin_with(data, target)

    @property
    def data(self) -> pd.DataFrame | None:
        """The table as it was loaded."""
        return self.loaded and self.loaded.data.value

    @property
    def target(self) -> Hashable | None:
        """The name of the column to predict."""
        return None if self.lacks_target else self.loaded and self.loaded.names[self.target_choice.value]

    @property
    def lacks_target(self) -> bool:
        """Whether a table is loaded whose target the user has yet to choose."""
        return self.loaded is not None and self.target_choice.value is None

    @property
    def train(self) -> pd.DataFrame | None:
        """The rows to learn from, without the dropped columns."""
        return self.split and self.split.train.value

    @property
    def test(self) -> pd.DataFrame | None:
        """The rows that are held out."""
        return self.split and self.split.test.value

    @property
    def profile(self) -> Profile | None:
        """The table's `Profile`."""
        return value_of(self._profile)

    @property
    def is_settled(self) -> bool:
        """Whether no load or split is under way."""
        return not (self._jobs.is_pending("load") or self._jobs.is_pending("split"))

    def begin_with(self, data: pd.DataFrame | PathLike | None, target: Hashable | None) -> None:
        """Load what the constructor takes.

        Parameters
        ----------
        data : DataFrame, path, URL or None
            The table.
        target : column name or None
            The column to predict.
        """
        if isinstance(data, str | os.PathLike):
            self._show_source(os.fspath(data))
            self._act(lambda: self._load_file(self._typed_file(), target))
        elif data is not None:
            table = given(data, "data")
            self._load("your table", lambda: table, target)
        self._refresh()

    def reload(self, source: Mapping[str, Any]) -> None:
        """Load a table again.

        Parameters
        ----------
        source : dict
            The ``source`` of what was `loaded`, perhaps in another kernel.
        """
        self._set({"source": self.source, "options": self.options, "example": self.example}, source)
        self._act(self._load_example if "example" in source else self._load_source)

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Make earlier choices again.

        Parameters
        ----------
        settings : dict
            The ``settings`` of a `split`.
        """
        before = parts.settings_of(self._controls)
        self._set(self._controls, settings)
        if parts.settings_of(self._controls) != before:
            self._act(self._choose)

    def restore(self, split: SplitTable) -> None:
        """Go back to an earlier table and its rows.

        Parameters
        ----------
        split : SplitTable
            An earlier value of `split`.
        """
        with self._quietly():
            self._forget()
            self._show_table(split.loaded)
            self.example.value = split.loaded.example
            if file := split.loaded.file:
                self._show_source(file.source)
                self.options.value = file.options
                self._note_loaded(file)
            parts.apply_settings(self._controls, split.settings)
            self._show_split(split)
            self._start_profile()
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [
            self.loaded.data if self.loaded else None,
            self._profile,
            self.split.train if self.split else None,
        ]

    def _update(self) -> None:
        parts.reveal(self._choices, self.loaded)
        self.load_button.button_style = "" if self.loaded else "primary"
        if not self.loaded:
            self.preview.value = parts.invitation(_WELCOME) if self.is_settled else ""

    def _load_file(self, file: TypedFile, target: Any = None) -> None:
        with self._quietly():
            self.example.value = None
        self._load(file.title, lambda: file.load().named("data"), target, file=file)

    def _load_example(self) -> None:
        if name := self.example.value:
            self._load(f"the {name} example", lambda: NK.call("example", name).named("data"), example=name)

    def _load(self, title: str, read: Callable[[], Traced], target: Any = None, **origin: Any) -> None:
        """Load in the background. The old table stays until that succeeds, so a mistyped path loses nothing."""

        def work() -> LoadedTable:
            data = read()
            target_of(data.value, target)
            preview = _preview(title, data.value, origin.get("file"))
            return LoadedTable(
                data, title, key_of(data.value), preview, doubt_about_last(data.value), **origin
            )

        def show(loaded: LoadedTable) -> None:
            before, place, settings = self.loaded, self.target_choice.value, parts.settings_of(self._controls)
            if loaded.file:
                self._note_loaded(loaded.file)
            with self._quietly():
                self._show_table(loaded)
                at = loaded.names.index(target_of(loaded.data.value, target))
                self.target_choice.value = None if target is None and loaded.doubt else at
                if before and _is_same_table(before, loaded):
                    # Its columns may have other names now.
                    if place is not None and len(before.names) == len(loaded.names):
                        self.target_choice.value = place
                    parts.apply_settings(self._controls, settings)
            self._act(self._choose)

        self._do("load", Job("Loading", work, show, is_command=True))

    def _show_table(self, loaded: LoadedTable) -> None:
        self.loaded, self.preview.value = loaded, loaded.preview
        columns = [(str(name), at) for at, name in enumerate(loaded.names)]
        self.drop_choice.value = ()
        self.target_choice.options = self.drop_choice.options = columns
        for choice in (self.time_choice, self.group_choice):
            choice.options = [("(auto)", _DECIDE), ("(none)", _NONE), *columns]
            choice.value = _DECIDE

    def _choose(self) -> None:
        self.split, self._profile, self.outcome.value, self.report.value = None, None, "", ""
        self._jobs.drop("profile", "split")
        if not (loaded := self.loaded):
            return
        if self.lacks_target:
            self.outcome.value = card(None, notes([f"{loaded.doubt} {_WHICH_TARGET}".strip()]))
            self._start_profile()
            return
        target, settings, dropped = self.target, parts.settings_of(self._controls), self._dropped(loaded)
        with self._jobs.reading_for("split"):
            options = self._split_options(loaded)
            if target in dropped:
                raise InputError(f"{listing([target])} is the target, so it cannot be dropped.")
        # The split must still see a time or a group that is dropped.
        keys = {loaded.names[at] for at in (self.time_choice.value, self.group_choice.value) if at >= 0}
        before, after = ([name for name in dropped if (name in keys) == late] for late in (False, True))

        def split() -> SplitTable:
            # The code must not write over the user's table, or a second run would split what the first left.
            ending = "_rows" if loaded.data.expression in ("table", "train", "test") else ""
            table = _without(loaded.data, before, f"table{ending}")
            halves = NK.call("split", table, target, **options)
            train, test = halves.unpacked(f"train{ending}", f"test{ending}")
            return SplitTable(loaded, settings, target, _without(train, after, train.expression), test)

        self._do("split", Job("Holding rows out", split, self._show_split))
        self._start_profile()

    def _dropped(self, loaded: LoadedTable) -> list[Any]:
        names = loaded.names
        return [names[at] for at in self.drop_choice.value]

    def _split_options(self, loaded: LoadedTable) -> dict[str, Any]:
        share = read_share(self.held_out.value)
        options: dict[str, Any] = {} if share == _USUAL_SHARE else {"test_size": share}
        for name, at in (("time", self.time_choice.value), ("groups", self.group_choice.value)):
            if at != _DECIDE:
                options[name] = False if at == _NONE else loaded.names[at]
        return options

    def _show_split(self, split: SplitTable) -> None:
        self.split, record = split, PartRecord.of(split.test.value)
        assert record
        sizes = (
            f"{counted(len(split.train.value), 'row')} to learn from, {len(split.test.value):,} to test on."
        )
        how = for_panel(record.structure.line())
        lines = [tag("div", sizes), notes([how])] if record.structure.why else [f"{sizes} {how}"]
        self.outcome.value = card(None, *lines)

    def _start_profile(self) -> None:
        assert self.loaded
        data, dropped, target = self.loaded.data, self._dropped(self.loaded), self.target

        def profile() -> tuple[Traced, str]:
            table = data.call("drop", columns=dropped) if dropped else data
            report = NK.call("profile", table, target=target).named("profile")
            # The preview has the notes.
            return report, for_panel(replace(report.value, notes=[])._repr_html_())

        def show(profiled: tuple[Traced, str]) -> None:
            self._profile, self.report.value = profiled

        self._do("profile", Job("Profiling", profile, show))


def checked_start(data: Any, target: Any) -> Any:
    """Check what a panel is to begin with, unless that is yet to be loaded."""
    if not isinstance(data := as_pandas(data), str | os.PathLike | None):
        target_of(data, target)
    return data


def target_of(data: Any, target: Any) -> Any:
    """Check a table and its target, which is by default the last column."""
    last = require_frame(data).columns.tolist()[-1]
    return last if target is None else require_column(data, target, "target").name


def _is_same_table(old: LoadedTable, new: LoadedTable) -> bool:
    """Whether the choices for one suit the other: it is the same file again, or has the same columns."""
    return old.names == new.names or bool(old.file and new.file and old.file.source == new.file.source)


def _without(table: Traced, columns: list[Any], name: str) -> Traced:
    return table.call("drop", columns=columns).named(name) if columns else table


def _preview(title: str, table: pd.DataFrame, file: TypedFile | None) -> str:
    shape = f"{counted(len(table), 'row')} × {counted(table.shape[1], 'column')}"
    options = f", read with {file.shown_options}" if file and file.shown_options else ""
    heading = title if file else title[0].upper() + title[1:]
    return card(heading, first_rows(table), load_notes(table), subtitle=shape + options)
