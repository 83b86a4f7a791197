"""One call of a step: its arguments, and the frames, models, versions and paths among them."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import detached
from nbkit.fingerprints import Unfingerprintable
from nbkit.fingerprints.hasher import Hasher
from nbkit.store.contents import is_model, is_sparse
from nbkit.store.summaries import safe_text, summarize_named
from nbkit.store.versions import Version

Event = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Definition:
    """A decorated function and its settings. `kind` is ``"step"`` or ``"pipeline"``."""

    function: Callable[..., Any]
    kind: str
    name: str
    cache: bool = False
    trusted: bool = False
    max_age: float | None = None


class Call:
    """A definition with its arguments. Wrong arguments raise `TypeError`, as for any function."""

    def __init__(self, definition: Definition, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.definition = definition
        self.args, self.kwargs = args, kwargs
        try:
            bound = inspect.signature(definition.function, follow_wrapped=False).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{definition.name}(): {error}") from None
        bound.apply_defaults()
        self.arguments: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            kind = bound.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                self.arguments |= {f"**{key}" if key in bound.arguments else key: value[key] for key in value}
            elif kind is not inspect.Parameter.VAR_POSITIONAL or value:
                self.arguments[name] = value

    @cached_property
    def paths(self) -> list[str]:
        """The texts and paths among the arguments. Any of them may name a file or a URL."""
        return paths_in(self.arguments)

    def header(self, home: Path, reason: str, hasher: Hasher | None = None) -> Event:
        """The start of the event that records this call. A `hasher` may have the arguments' digests at hand."""
        plain = {name: x for name, x in self.arguments.items() if not any(map(_is_traced, leaves(x)))}
        arguments = ", ".join(f"{name}={value}" for name, value in summarize_named(plain).items())
        return {
            "event": "call",
            "kind": self.definition.kind,
            "name": self.definition.name,
            "arguments": safe_text(arguments),
            "inputs": references(self.arguments, hasher or Hasher(), home),
            "reason": safe_text(reason, 1000),
        }

    def invoke(self, copy_frames: bool) -> Any:
        """Call the function. With `copy_frames`, it gets copies of frames, so the caller's stay unchanged."""

        def given(value: Any) -> Any:
            is_frame = isinstance(value, pd.DataFrame | pd.Series)
            return detached(value) if copy_frames and is_frame else value

        kwargs = {name: given(value) for name, value in self.kwargs.items()}
        return self.definition.function(*map(given, self.args), **kwargs)


def all_events(call: Event) -> Iterator[Event]:
    """The events of a call and of the calls inside it, in order."""
    for event in call["events"]:
        yield from all_events(event) if event["event"] == "call" else [event]


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside containers, dataclasses and namespaces, in order."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if (parts := _parts(item)) is None:
            yield item
        elif id(item) not in seen:
            seen.add(id(item))
            pending += reversed(parts)


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, dict | SimpleNamespace):
        return list((value if isinstance(value, dict) else vars(value)).values())
    if hasattr(type(value), "__dataclass_fields__") and not is_model(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return None


def paths_in(value: Any) -> list[str]:
    """The distinct texts and paths in `value`."""
    texts = (os.fsdecode(leaf) for leaf in leaves(value) if isinstance(leaf, str | os.PathLike))
    return list(dict.fromkeys(texts))


def folder_name(folder: Path, home: Path) -> str | None:
    """How an event names a workspace: ``None`` for the run's own, which can then be moved."""
    return None if folder == home else str(folder)


def references(value: Any, hasher: Hasher, home: Path) -> list[Event]:
    """Identify the versions, models and data in `value`, for lineage."""
    found = []
    for leaf in filter(_is_traced, leaves(value)):
        if isinstance(leaf, Version):
            found.append({"version": leaf.id, "folder": folder_name(leaf.folder, home), "kind": leaf.kind})
            continue
        kind = "model" if is_model(leaf) else "dataset"
        with suppress(Unfingerprintable):
            found.append({"content": hasher.fingerprint(leaf), "kind": kind})
    return found


def _is_traced(value: object) -> bool:
    if isinstance(value, str | int | float):
        return False
    is_data = isinstance(value, pd.DataFrame | pd.Series | np.ndarray) or is_sparse(value)
    return is_data or isinstance(value, Version) or is_model(value)
