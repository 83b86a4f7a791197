"""Values that carry the code that made them, so that what a panel shows is what it ran."""

import datetime
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import nbkit
from nbkit.compat.pandas import detached
from nbkit.redaction import redacted

_WIDTH = 64


@dataclass(frozen=True, eq=False)
class Traced:
    """A `value`, an `expression` for it, and the `lines` that must run before that.

    >>> print(script([NK.call("example", "iris").named("data").call("head", n=2)]))
    import nbkit as nk
    <BLANKLINE>
    data = nk.example('iris')
    data.head(n=2)
    """

    value: Any
    expression: str
    lines: tuple[str, ...] = ()

    def attribute(self, name: str) -> "Traced":
        return Traced(getattr(self.value, name), f"{self.expression}.{name}", self.lines)

    def call(self, method: str, /, *args: Any, **options: Any) -> "Traced":
        """Call a method. Each argument is a plain value or a `Traced`."""
        value = getattr(self.value, method)(
            *(traced(arg).value for arg in args), **{name: traced(arg).value for name, arg in options.items()}
        )
        return self.written(value, method, *args, **options)

    def written(self, value: Any, method: str, /, *args: Any, **options: Any) -> "Traced":
        """The code of a call that gives `value`, without making the call."""
        given, named = [traced(arg) for arg in args], {name: traced(arg) for name, arg in options.items()}
        words = [arg.expression for arg in given] + [f"{name}={a.expression}" for name, a in named.items()]
        inside = ", ".join(words)
        if len(self.expression) + len(method) + len(inside) > _WIDTH and len(words) > 1:
            inside = "\n" + "".join("    " + word.replace("\n", "\n    ") + ",\n" for word in words)
        return Traced(value, f"{self.expression}.{method}({inside})", _lines([self, *given, *named.values()]))

    def item(self, key: Any) -> "Traced":
        return Traced(self.value[key], f"{self.expression}[{traced(key).expression}]", self.lines)

    def with_item(self, key: Any, item: Any) -> "Traced":
        """Set an item of a named value, in place."""
        self.value[key] = item
        left, right = traced(key), traced(item)
        line = f"{self.expression}[{left.expression}] = {right.expression}"
        return Traced(self.value, self.expression, (*_lines([self, left, right]), line))

    def named(self, name: str) -> "Traced":
        return Traced(self.value, name, (*self.lines, f"{name} = {self.expression}"))

    def unpacked(self, *names: str) -> list["Traced"]:
        lines = self.named(", ".join(names)).lines
        return [Traced(value, name, lines) for value, name in zip(self.value, names, strict=True)]

    def noted(self, comment: str) -> "Traced":
        return Traced(self.value, self.expression, (*self.lines, f"# {comment}"))


NK = Traced(nbkit, "nk", ("import nbkit as nk",))
PD = Traced(pd, "pd", ("import pandas as pd",))


def traced(value: Any) -> Traced:
    """Trace a plain value as a literal. Text goes through ``repr``, so it can never become code."""
    if isinstance(value, Traced):
        return value
    if isinstance(value, np.number | np.bool_ | np.str_):
        return traced(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return Traced(value, f"float({str(value)!r})")
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return Traced(value, f"pd.{type(value).__name__}({str(value)!r})", PD.lines)
    if isinstance(value, datetime.date):
        return Traced(value, repr(value), ("import datetime",))
    if isinstance(value, dict):
        pairs = [(traced(key), traced(item)) for key, item in value.items()]
        inside = ", ".join(f"{key.expression}: {item.expression}" for key, item in pairs)
        return Traced(value, f"{{{inside}}}", _lines(part for pair in pairs for part in pair))
    if isinstance(value, list | tuple):
        parts = [traced(item) for item in value]
        inside = ", ".join(part.expression for part in parts)
        text = f"[{inside}]" if isinstance(value, list) else f"({inside}{',' * (len(parts) == 1)})"
        return Traced(value, text, _lines(parts))
    return Traced(value, repr(value))


def confidential(value: Any, name: str = "") -> Traced:
    """Trace a plain value that may hold a secret. The call gets all of it, and the code shows the rest."""
    shown = traced(redacted(value, name))
    if shown.value != value:
        shown = shown.noted("Logins, keys and the queries of URLs are left out here. Put yours back in.")
    return Traced(value, shown.expression, shown.lines)


def given(value: Any, name: str) -> Traced:
    """Trace an object that the user passed in. The code calls it by the user's variable, or else `name`."""
    if isinstance(value, str | int | None):
        return traced(value)
    variables = list(vars(sys.modules["__main__"]).items())
    name = next((key for key, each in variables if each is value and not key.startswith("_")), name)
    # Copy a frame, so that the user's later edits cannot make the panel's results stale.
    value = detached(value) if isinstance(value, pd.DataFrame) else value
    return Traced(value, name).noted(f"{name} is the {type(value).__name__} that you passed in.")


def script(values: Iterable[Traced | None]) -> str:
    """The code that makes `values`, with each line once and the imports first."""
    lines: dict[str, None] = {}
    for each in filter(None, values):
        lines |= dict.fromkeys([*each.lines, *([] if each.expression.isidentifier() else [each.expression])])
    imports = sorted(line for line in lines if line.startswith("import "))
    return "\n".join([*imports, "", *(line for line in lines if line not in imports)]).strip()


def value_of(each: Traced | None) -> Any:
    return each and each.value


def _lines(values: Iterable[Traced]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(line for each in values for line in each.lines))
