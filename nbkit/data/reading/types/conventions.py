"""What a file's columns show of its habits, which settles the columns that could be read in two ways."""

from dataclasses import dataclass, field, replace

import pyarrow.compute as pc

from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.dates import YEAR_LAST, Date
from nbkit.data.reading.syntax.numbers import Number
from nbkit.data.reading.types.candidates import Candidates, differing
from nbkit.data.reading.types.column_types import Place, Syntax
from nbkit.errors import InputError


@dataclass
class Conventions:
    """The decimal marks, orders of day and month, and words for gaps that some column proves the file to use."""

    options: ReadOptions
    place: Place
    sep: str | None = None
    gap_words: set[str] = field(default_factory=set)
    decimals: set[str] = field(default_factory=set)
    likely_decimals: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    dayfirsts: set[bool] = field(default_factory=set)

    def learn(self, found: Candidates) -> None:
        self.gap_words |= found.gap_words
        self.marks |= found.marks
        self.likely_decimals.update(found.likely_decimal or "")
        for syntax in found.readings if found.decides else ():
            if isinstance(syntax, Number):
                self.decimals.add(syntax.decimal)
            elif isinstance(syntax, Date):
                self.dayfirsts.add(syntax.dayfirst)

    def allow(self, syntax: Syntax) -> bool:
        """Whether a reading agrees with the user's options."""
        if isinstance(syntax, Number):
            return self.options.decimal in (None, syntax.decimal)
        if isinstance(syntax, Date) and syntax.spelling == YEAR_LAST:
            return self.options.dayfirst in (None, syntax.dayfirst)
        return True

    def choose(self, name: str, found: Candidates, notes: Notes) -> Syntax:
        """Pick among the readings that fit a column, and never guess silently between different values."""
        first, *others = found.readings
        allowed = list(filter(self.allow, found.readings))
        if not allowed and found.decides:
            raise self._against_option(name, found, first)
        if len(allowed) < 2:
            return allowed[0] if allowed else first
        differs = pc.index(differing(found.readings[first], found.readings[others[0]]), True).as_py()
        cell = found.column.values[differs].as_py()
        if isinstance(first, Number):
            return replace(first, decimal=self._decimal_for(name, cell, notes))
        if isinstance(first, Date) and len(self.dayfirsts) == 1:
            return replace(first, dayfirst=next(iter(self.dayfirsts)))
        raise InputError(
            f"Column {name!r} has dates such as {cell!r}, and nothing in the file says whether the day or "
            f"the month comes first. Pass dayfirst=True or dayfirst=False, or dtypes={{{name!r}: 'str'}}."
        )

    def _decimal_for(self, name: str, cell: str, notes: Notes) -> str:
        if len(self.decimals) == 1:
            return next(iter(self.decimals))
        if len(self.likely_decimals) == 1 and not self.decimals:
            (decimal,) = self.likely_decimals
            if decimal not in cell:
                notes.add(
                    f"Read numbers such as {cell!r} in {name!r} as thousands, since the file's smaller numbers "
                    f"have no decimals. If they are not, pass decimal={',' if decimal == '.' else '.'!r}."
                )
            return decimal
        if "," in cell:
            raise InputError(
                f"Column {name!r} has only numbers such as {cell!r}, and nothing in the file says what the "
                "comma means. Pass decimal=',' if it marks decimals, or decimal='.' if it marks thousands."
            )
        if self.sep == ";" or self.decimals:
            notes.doubt(
                f"Column {name!r} has only numbers such as {cell!r}. The point was read as a decimal point; "
                "pass decimal=',' if it marks thousands."
            )
        return "."

    def _against_option(self, name: str, found: Candidates, fitting: Syntax) -> InputError:
        asked: Syntax
        if isinstance(fitting, Date):
            option = f"dayfirst={self.options.dayfirst}"
            asked = replace(fitting, dayfirst=not fitting.dayfirst)
        else:
            option = f"decimal={self.options.decimal!r}"
            asked = Number(str(self.options.decimal), getattr(fitting, "unit", ""))
        row = found.column.misfits(asked.parse(found.column.values))[0]
        return InputError(
            f"Column {name!r} has {found.column.at(row)!r} at {self.place(row)}, which contradicts {option}. "
            f"Leave that option out, or pass dtypes={{{name!r}: 'str'}}."
        )
