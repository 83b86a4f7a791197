"""The options of `load`, checked before any file is read."""

import codecs
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbkit.compat.pandas import dtype_named
from nbkit.data.reading.like import Template
from nbkit.data.reading.syntax.numbers import Number
from nbkit.data.reading.syntax.records import WHITESPACE
from nbkit.errors import InputError, listing, suggestion

_SEPARATOR_BY_NAME = {"tab": "\t", r"\t": "\t", r"\s+": WHITESPACE, r"\|": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices. `None`, and ``"auto"`` for the header, leave the choice to the file."""

    names: tuple[str, ...] | None = None
    na_values: Any = None
    dtypes: Any = None
    drop: tuple[str, ...] = ()
    sep: str | None = None
    header: str | bool | int = "auto"
    decimal: str | None = None
    dayfirst: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    like: Mapping[str, Template] = field(default_factory=dict)

    def template_for(self, column: str) -> Template | None:
        """What ``like=`` says of `column`, unless ``dtypes=`` overrules it."""
        return self.like.get(column) if self._stated_dtype(column) is None else None

    def gap_words_for(self, column: str) -> frozenset[str]:
        """The user's codes for a missing value in `column`, as they would be written."""
        codes = as_list(self.na_values.get(column) if isinstance(self.na_values, dict) else self.na_values)
        template = self.template_for(column)
        return frozenset(str(code).strip() for code in codes).union(template.gaps if template else ())

    def gap_numbers_for(self, column: str) -> tuple[float, ...]:
        """Those of the codes that are numbers: -200 also stands for -200.0 and -200,0."""
        numbers = map(Number().parse_cell, self.gap_words_for(column))
        return tuple(sorted(float(number) for number in numbers if number is not None))

    def dtype_for(self, column: str) -> Any:
        template = self.template_for(column)
        return template.read if template else self._stated_dtype(column)

    def is_silent_on(self, column: str) -> bool:
        """Whether no option says how to type `column`."""
        if self.dtypes is None and not self.like and not self.na_values:
            return True
        return self.dtype_for(column) is None and not (self.na_values and self.gap_words_for(column))

    def _stated_dtype(self, column: str) -> Any:
        return self.dtypes.get(column) if isinstance(self.dtypes, dict) else self.dtypes

    def check_columns(self, names: Iterable[str]) -> None:
        """Refuse an option that names a column which is not among `names`."""
        columns = dict.fromkeys(names)
        for option, value in {"drop": self.drop, "dtypes": self.dtypes, "na_values": self.na_values}.items():
            for name in value if isinstance(value, tuple | dict) else ():
                if name not in columns:
                    hint = suggestion(name, columns)
                    raise InputError(f"{option}= names {name!r}, which is no column. {hint}")


def checked_options(*, names: Any, na_values: Any, dtypes: Any, drop: Any, **choices: Any) -> ReadOptions:
    """Validate the keyword arguments of `load` and bring each to one form."""
    if choices["decimal"] not in (None, ".", ","):
        raise InputError(f"decimal= must be '.' or ',', not {choices['decimal']!r}.")
    if choices["dayfirst"] not in (None, True, False):
        raise InputError(f"dayfirst= must be True or False, not {choices['dayfirst']!r}.")
    if choices["sheet"] is not None and type(choices["sheet"]) not in (str, int):
        raise InputError(f"sheet= must be one sheet's name or its position from 0, not {choices['sheet']!r}.")
    _check_encoding(choices["encoding"])
    return ReadOptions(
        names=None if names is None else _names(names),
        na_values=dict(na_values) if isinstance(na_values, Mapping) else as_list(na_values),
        dtypes=_dtypes(dtypes),
        drop=tuple(as_list(drop)),
        **{**choices, "sep": _separator(choices["sep"]), "header": _header(choices["header"])},
    )


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def _names(names: Any) -> tuple[str, ...]:
    if isinstance(names, set | Mapping) or not isinstance(names, Iterable):
        raise InputError("names= must be a list of column names, or a file with one name on each line.")
    given = tuple(map(str, names))
    if not given:
        raise InputError("names= holds no names.")
    if repeated := [name for name, count in Counter(given).items() if count > 1]:
        raise InputError(f"names= repeats {listing(repeated)}. Give each column its own name.")
    return given


def _dtypes(dtypes: Any) -> Any:
    if isinstance(dtypes, Mapping | pd.Series):
        return {column: _dtype(dtype) for column, dtype in dtypes.items()}
    return None if dtypes is None else _dtype(dtypes)


def _dtype(dtype: Any) -> Any:
    if isinstance(dtype, str) and dtype in ("date", "datetime", "datetime64"):
        dtype = "datetime64[us]"
    try:
        found = dtype_named(dtype)
    except (TypeError, ValueError):
        found = None
    if found is None or found.kind not in "biufMOU":
        raise InputError(
            f"dtypes= cannot use {dtype!r}. Choose 'str', 'category', 'bool', 'datetime', "
            "or a number type such as 'float64' or 'Int64'."
        )
    return found


def _separator(sep: Any) -> str | None:
    if sep is None:
        return None
    if not isinstance(sep, str) or not sep or set(sep) & set('"\r\n'):
        raise InputError(f"sep= must be the text between values, such as ';' or 'whitespace', not {sep!r}.")
    return _SEPARATOR_BY_NAME.get(sep, sep)


def _header(header: Any) -> str | bool | int:
    if header is None:
        return False
    if (isinstance(header, int) and header >= 0) or (isinstance(header, str) and header == "auto"):
        return header
    raise InputError(f"header= must be 'auto', True, False, or the count of lines above it, not {header!r}.")


def _check_encoding(encoding: Any) -> None:
    try:
        if encoding is not None:
            "".encode(codecs.lookup(encoding).name)
    except (LookupError, TypeError):
        raise InputError(f"Unknown encoding {encoding!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
