"""Workbooks: .xlsx, .xlsm, .xlsb, .xls and .ods."""

import io
from typing import Any

from nbkit.data.reading.formats.typed_cells import cells_of_grid
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.types.cells import Cells
from nbkit.errors import InputError, counted, listing, unknown

Grid = list[list[Any]]

_LARGEST_EXACT = 2**53


def read_workbook(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Read the sheet that the user named, or else the first one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [_named_sheet(options.sheet, [sheet.name for sheet in sheets], file)]
        grids = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except CalamineError as error:
        raise InputError(
            f"{file} cannot be read as a workbook ({error}). "
            "It is damaged, has a password, or is another kind of file."
        ) from error
    grids = {name: grid for name, grid in grids.items() if _count_cells(grid)}
    if not grids:
        what = file if options.sheet is None else f"Sheet {names[0]!r} of {file}"
        raise InputError(f"{what} is empty.")
    name = _first_table(grids, notes)
    grid = [_with_whole_numbers(row) for row in grids[name]]
    return cells_of_grid(grid, f"{file} (sheet {name!r})", options, notes)


def _named_sheet(sheet: str | int, names: list[str], file: str) -> str:
    if isinstance(sheet, str):
        if sheet not in names:
            raise unknown("sheet", sheet, names)
        return sheet
    if not 0 <= sheet < len(names):
        raise InputError(
            f"sheet={sheet} counts from 0, and {file} has {counted(len(names), 'sheet')}: {listing(names)}."
        )
    return names[sheet]


def _first_table(grids: dict[str, Grid], notes: Notes) -> str:
    """Pass over cover sheets and notes: a table has two rows of two cells or more."""

    def is_table(grid: Grid) -> bool:
        return sum(len(row) - row.count("") > 1 for row in grid[:100]) > 1

    name = next((name for name, grid in grids.items() if is_table(grid)), next(iter(grids)))
    if others := [other for other in grids if other != name]:
        larger = any(_count_cells(grids[other]) > _count_cells(grids[name]) for other in others)
        say = notes.doubt if larger else notes.add
        say(f"Read sheet {name!r}. Pass sheet= to read another: {listing(others)}.")
    return name


def _count_cells(grid: Grid) -> int:
    return sum(len(row) - row.count("") for row in grid)


def _with_whole_numbers(row: list[Any]) -> list[Any]:
    """A workbook stores every number as a float."""
    return [int(x) if type(x) is float and x.is_integer() and abs(x) < _LARGEST_EXACT else x for x in row]
