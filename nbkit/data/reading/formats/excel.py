"""Workbooks: .xlsx, .xlsm, .xlsb, .xls and .ods."""

import io
import zipfile
import zlib
from bisect import bisect
from itertools import islice
from typing import Any
from xml.etree import ElementTree

from nbkit.data.reading.formats.sheet_xml import SheetXml, stray_cell
from nbkit.data.reading.formats.typed_cells import cells_of_grid
from nbkit.data.reading.limits import MOST_SHEET_CELLS, LimitError
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.numbers import LARGEST_EXACT
from nbkit.data.reading.types.cells import Cells
from nbkit.errors import InputError, counted, listing, unknown

Grid = dict[int, list[Any]]  # The rows that are not blank, by their number from 1.

_FEWEST_TABLE_CELLS = 4


def read_workbook(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Read the sheet that the user named, or else the first one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook, xml = CalamineWorkbook.from_filelike(io.BytesIO(content)), SheetXml(content)
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [_named_sheet(options.sheet, [sheet.name for sheet in sheets], file)]
        sizes = {name: xml.size(name) if name in xml.members else _area(workbook, name) for name in names}
        found = _first_table(workbook, xml, [name for name in names if sizes[name]], file)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError) as error:
        raise InputError(
            f"{file} cannot be read as a workbook ({error}). "
            "It is damaged, has a password, or is another kind of file."
        ) from error
    if found is None:
        what = file if options.sheet is None else f"Sheet {names[0]!r} of {file}"
        raise InputError(f"{what} is empty.")
    name, grid, merged, uncomputed = found
    if others := [other for other in names if sizes[other] and other != name]:
        say = notes.doubt if any(sizes[other] > sizes[name] for other in others) else notes.add
        say(f"Read sheet {name!r}. Pass sheet= to read another: {listing(others)}.")
    if uncomputed:
        notes.doubt(
            f"In {file}, {counted(len(uncomputed), 'formula has', 'formulas have')} no stored value "
            f"({listing(uncomputed, 3)}). Open the workbook in a spreadsheet and save it, which computes them."
        )
    if filled := _fill_merged(grid, merged):
        notes.add(
            f"Repeated the value of {counted(filled, 'merged cell')} in each row and column that it covers."
        )
    rows = {number: _with_whole_numbers(row) for number, row in grid.items()}
    return cells_of_grid(rows, f"{file} (sheet {name!r})", options, notes)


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


def _area(workbook: Any, name: str) -> int:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    return int(sheet.height * sheet.width)


def _first_table(
    workbook: Any, xml: SheetXml, names: list[str], file: str
) -> tuple[str, Grid, list[Any], list[str]] | None:
    """Pass over cover sheets and notes: a table has two rows of two cells or more. Read no sheet after it.

    Also return the sheet's merged ranges, and its formulas that have no value.
    """
    from python_calamine import MergedCellsNotSupported

    first = None
    for name in names:
        text = xml.read(name)
        if stray := stray_cell(text, MOST_SHEET_CELLS):
            if stray[1] < _FEWEST_TABLE_CELLS and names[1:]:
                continue
            raise LimitError(
                f"Sheet {name!r} of {file} has a value in {stray[0]}, which stretches it over more than the limit "
                f"of {MOST_SHEET_CELLS:,} cells, nearly all empty. Delete that cell, or pass another sheet=."
            )
        try:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
        # The rows start at the sheet's first, but their cells only at the first column that is used.
        margin, rows = [""] * (sheet.start or (0, 0))[1], sheet.iter_rows() if sheet.height else ()
        grid = {number: margin + row for number, row in enumerate(rows, 1) if row.count("") < len(row)}
        found = name, grid, merged, xml.uncomputed_cells(text)
        if sum(len(row) - row.count("") > 1 for row in islice(grid.values(), 100)) > 1 or (grid and found[3]):
            return found
        first = first or (found if grid else None)
    return first


def _fill_merged(grid: Grid, merged: list[Any]) -> int:
    """Give each cell of a merged range its value, and count those ranges. A title or a note stays one cell."""
    numbers, count = list(grid), 0
    for (top, left), (bottom, right) in sorted(merged):
        first = grid.get(top + 1, [])
        if left >= len(first) or first[left] == "":
            continue
        covered = [grid[number] for number in numbers[bisect(numbers, top) : bisect(numbers, bottom + 1)]]
        if sum(len(row) - row.count("") for row in covered) > 1:
            count, stop = count + 1, min(right + 1, len(first))
            for row in covered:
                row[left:stop] = [first[left]] * (stop - left)
    return count


def _with_whole_numbers(row: list[Any]) -> list[Any]:
    """A workbook stores every number as a float."""
    return [int(x) if type(x) is float and x.is_integer() and abs(x) < LARGEST_EXACT else x for x in row]
