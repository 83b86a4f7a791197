"""What an .xlsx file's XML says of a sheet and calamine does not, or only after taking the memory."""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

_TAG = rb"<(?:\w+:)?"
_VALUE = re.compile(_TAG + rb"(?:v|is|f)[ >]")
_FILLED_CELL = rb' r="([A-Z]+)(\d+)"[^<>]*(?<!/)><(?!/)'
_ROW_NUMBER = re.compile(rb'row r="(\d+)"')
# Text that a formula leaves empty is marked t="str".
_UNCOMPUTED = re.compile(
    rb' r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*>'
    + _TAG
    + rb"f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)(?:<[\w:]+ ?/>|<[\w:]+></[\w:]+>)?</"
)
_COMPUTED = re.compile(rb"f(?: [^<>]*/)?>" + _TAG + rb"v>(?!0<)[^<]")
_FORMULA = re.compile(rb' r="([A-Z]+\d+)"[^<>]*>' + _TAG + rb"f\b")
_PEEKED_BYTES = 1 << 16


class SheetXml:
    """The sheets of an .xlsx file, by name. Another kind of workbook has none."""

    def __init__(self, content: bytes) -> None:
        self.members: dict[str, zipfile.ZipInfo] = {}
        if not content.startswith(b"PK"):
            return
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        members = {member.filename.lower(): member for member in self._archive.infolist()}
        if "xl/workbook.xml" not in members:
            return
        self._book = self._archive.read(members["xl/workbook.xml"])
        links = ElementTree.fromstring(self._archive.read(members["xl/_rels/workbook.xml.rels"]))
        paths = {link.get("Id"): posixpath.join("xl", link.get("Target", "")).lstrip("/") for link in links}
        for sheet in ElementTree.fromstring(self._book).iterfind(".//{*}sheet"):
            link = next((value for key, value in sheet.attrib.items() if key.endswith("}id")), None)
            if member := members.get(paths.get(link, "").lower()):
                self.members[sheet.get("name", "")] = member

    def size(self, name: str) -> int:
        """The bytes of a sheet's XML, or 0 if it plainly has no values."""
        with self._archive.open(self.members[name]) as file:
            start = file.read(_PEEKED_BYTES)
        return self.members[name].file_size if len(start) == _PEEKED_BYTES or _VALUE.search(start) else 0

    def read(self, name: str) -> bytes:
        return self._archive.read(self.members[name]) if name in self.members else b""

    def uncomputed_cells(self, xml: bytes) -> list[str]:
        """The formulas that no spreadsheet has yet computed. Some writers store nothing for those, and some 0."""
        if b"<f" not in xml and b":f" not in xml:
            return []
        all_zero = b'fullCalcOnLoad="1"' in self._book and not _COMPUTED.search(xml)
        return [cell.decode() for cell in (_FORMULA if all_zero else _UNCOMPUTED).findall(xml)]


def stray_cell(xml: bytes, most_cells: int) -> tuple[str, int] | None:
    """Find the cell that stretches a nearly empty sheet over more than `most_cells`. Count its values too."""
    rows = max(map(int, _ROW_NUMBER.findall(xml)), default=1 << 20)
    widest = 16_384 if re.search(rb' r="[A-Z]{3}', xml) else 702 if re.search(rb' r="[A-Z]{2}', xml) else 26
    if rows * widest <= max(most_cells, len(xml)):
        return None
    cells = [(int(row), _column_number(letters), letters) for letters, row in re.findall(_FILLED_CELL, xml)]
    if not cells or max(cells)[0] * max(cell[1] for cell in cells) <= max(most_cells, 20 * len(cells)):
        return None
    row, _, letters = max(cells, key=lambda cell: cell[0] * cell[1])
    return f"{letters.decode()}{row}", len(cells)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
