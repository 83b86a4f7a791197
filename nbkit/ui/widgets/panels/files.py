"""The controls that name a file: one to read, by its path or as an upload, and one to write."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w
import pandas as pd
from markupsafe import Markup

from nbkit.compat.ipywidgets import Upload, take_uploads
from nbkit.data.loading import load
from nbkit.errors import InputError, counted, unknown
from nbkit.files import written_aside
from nbkit.home import workspace_folder
from nbkit.redaction import redacted
from nbkit.ui.html import data_table, soft, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, confidential
from nbkit.ui.widgets.state.typed import read_options
from nbkit.ui.widgets.state.wording import for_panel

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 5, 40
_TOO_LARGE = "too-large/"  # How page.js begins the type of a file that it has held back. Its size follows.


@dataclass(frozen=True)
class TypedFile:
    """A path or a URL, and the options of `load` for it, as they were typed."""

    source: str
    options: str

    @property
    def title(self) -> str:
        """Its name without secrets, and for an upload without the folder that it is kept in."""
        path = Path(self.source)
        return path.name if path.parent.parent.name == "uploads" else redacted(self.source)

    @property
    def shown_options(self) -> str:
        """The options without their secrets."""
        return ", ".join(f"{name}={value!r}" for name, value in redacted(read_options(self.options)).items())

    @property
    def has_secret(self) -> bool:
        given = {"source": self.source, **read_options(self.options)}
        return redacted(given) != given

    def load(self, **others: Any) -> Traced:
        options = {name: confidential(value, name) for name, value in read_options(self.options).items()}
        return NK.call("load", confidential(self.source), **options | others)


class LoadingPanel(Panel):
    """A panel that begins with a file to load. `verb` is on its button, and `beside` follows Upload."""

    def __init__(
        self, name: str, verb: str, beside: Sequence[Any], controls: Sequence[Any], results: Sequence[Any]
    ) -> None:
        self.source = w.Text(placeholder="sales.csv or a URL").add_class("nk-source")
        self.options = w.Text(placeholder="sep=';'").add_class("nk-options")
        self.load_button = parts.button(verb, "folder-open").add_class("nk-load")
        self.upload = w.FileUpload().add_class("nk-upload")
        boxes = (
            parts.field("Path or URL", self.source, 110, grow=True),
            parts.field("Options", self.options, 85),
        )
        self._file_row = parts.row(*boxes, self.load_button, self.upload, *beside)
        super().__init__(name, [self._file_row, *controls], results)
        self._options_of: dict[str, str] = {}
        self._options_are_for = ""
        self._hidden_sources: dict[str, str] = {}
        self._on(self._load_source, self.load_button)
        self._on_enter(self._load_source, self.source, self.options)
        self._on(self._match_options, self.source)
        self.upload.observe(lambda change: self._press(self._load_upload) if change.new else None, "value")

    def _load_file(self, file: TypedFile) -> None:
        """Start to load `file`, and call `_note_loaded` if that succeeds."""
        raise NotImplementedError

    def _note_loaded(self, file: TypedFile) -> None:
        self._options_of[file.source], self._options_are_for = file.options, file.source

    @property
    def _typed_source(self) -> str:
        # File managers put quotes around a path that they copy.
        typed = self.source.value.strip().strip("\"'")
        return self._hidden_sources.get(typed, typed)

    def _show_source(self, source: str) -> None:
        """Put a source in the box without its secrets, which a shared screen or a saved notebook would keep."""
        if (shown := redacted(source)) != source:
            self._hidden_sources[shown := f"{shown} (secret hidden)"] = source
        self.source.value = shown

    def _match_options(self) -> None:
        """Options go with the file that they loaded. Those that were typed since are for the next one."""
        if self.options.value == self._options_of.get(self._options_are_for, ""):
            self._options_are_for = self._typed_source
            self.options.value = self._options_of.get(self._options_are_for, "")

    def _typed_file(self) -> TypedFile:
        if not self._typed_source:
            raise InputError("Type a path or a URL first, or upload a file.")
        self._match_options()
        known = [name for name in inspect.signature(load).parameters if name not in ("source", "like")]
        for name in read_options(self.options.value).keys() - known:
            raise unknown("option", name, known)
        return TypedFile(self._typed_source, self.options.value)

    def _load_source(self) -> None:
        self._load_file(self._typed_file())

    def _load_upload(self) -> None:
        def use(path: Path) -> None:
            self.source.value = str(path)
            self._act(self._load_source)

        for upload in take_uploads(self.upload):
            if upload.type.startswith(_TOO_LARGE):
                raise InputError(
                    f"{upload.name} has {int(upload.type.removeprefix(_TOO_LARGE)) / 1e6:,.1f} MB, and Upload "
                    "takes 10 MB at most. Drag it into the file browser, and type its name under “Path or URL”."
                )
            self._do("load", Job("Keeping the upload", partial(_store_upload, upload), use, is_command=True))


class OutputFile(w.HBox):
    """A path, a button that writes there, and one that appears to confirm writing over a file.

    With `suffixes`, the path must end in one of them, and gets the first if it has no suffix.
    """

    def __init__(self, label: str, path: str, verb: str, name: str, suffixes: Sequence[str] = ()) -> None:
        self._suffixes = suffixes
        self.path = w.Text(path).add_class(f"nk-{name}-path")
        self.button = parts.button(verb, "save").add_class(f"nk-{name}")
        self.replace_button = parts.button("Replace", "exclamation-triangle").add_class("nk-replace")
        super().__init__([parts.field(label, self.path, 210), self.button, self.replace_button])
        self.add_class("nk-row")
        self._ask_about(None)

    def connect(self, panel: Panel, write: Callable[[str], None]) -> None:
        """Have the buttons call ``write(path)``, as actions of `panel`."""

        def press(may_replace: str | None = None) -> None:
            path = self._typed_path()
            if Path(path).expanduser().exists() and path != may_replace:
                self._ask_about(path)
                raise InputError(f"{path} exists. Press Replace to write over it, or type another name.")
            self._ask_about(None)
            write(path)

        panel._on(press, self.button)
        panel._on_enter(press, self.path)
        panel._on(lambda: press(self._to_replace), self.replace_button)
        panel._on(lambda: self._ask_about(None), self.path)

    def _typed_path(self) -> str:
        path, box = self.path.value.strip().strip("\"'"), self.path.description
        name = "" if path.endswith(("/", "\\")) else Path(path).name
        if not name.strip("."):
            raise InputError(f"Type a file's name under “{box}” first.")
        if not self._suffixes or name.lower().endswith(tuple(self._suffixes)):
            return path
        if "." in name.strip("."):
            raise InputError(f"The name {path!r} under “{box}” must end in {' or '.join(self._suffixes)}.")
        return path.rstrip(".") + self._suffixes[0]

    def _ask_about(self, path: str | None) -> None:
        self._to_replace = path
        parts.reveal(self.replace_button, path)


def first_rows(table: pd.DataFrame) -> Markup:
    """The corner of a table."""
    rest = table.shape[1] - _PREVIEW_COLUMNS
    corner = tag("div", data_table(table.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]), style="overflow-x:auto")
    return corner + soft(f"… and {counted(rest, 'more column')}" if rest > 0 else None)


def load_notes(table: pd.DataFrame) -> Markup:
    """What `load` decided about a table, folded away if it is much."""
    lines = [soft(for_panel(line)) for line in table.attrs.get("load_notes", [])]
    if len(lines) <= 3:
        return Markup().join(lines)
    return tag("details", tag("summary", counted(len(lines), "load note"), style="cursor:pointer"), *lines)


def _store_upload(upload: Upload) -> Path:
    """Store an upload in the workspace, where the shown code finds it again and no other file is replaced."""
    folder = workspace_folder() / "uploads" / hashlib.sha256(upload.content).hexdigest()[:12]
    path = folder / (Path(upload.name).name.strip(". ") or "upload")
    with written_aside(path) as scratch:
        scratch.write_bytes(upload.content)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
