"""Gives a table's cells the types that the same data would have in JSON."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from stream_nb.pipeline.files.chunk import FileError

Role = Literal["auto", "id", "number", "text"]

SAMPLE_VALUES = 1000  # a column's type is settled by this many of its first values
_MISSING = frozenset(
    ["", "-", "na", "n/a", "nan", "null", "none", "\\n", "inf", "-inf", "infinity", "-infinity"]
) | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_BOOLEANS = {"true": True, "false": False}
_CODE = re.compile(r"0\d+")  # 007, or a postcode: a name, whose zeros matter
_CURRENCY = re.compile(r" ?[$£¥€₹] ?")
_LONGEST_NUMBER = 100  # characters
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_decode_numbers = msgspec.json.Decoder(list[int | float]).decode


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+−]?(?:{digits})(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"{other} '’", ""))
    for mark, other in (".,", ",.")
}


def _undressed(cell: str) -> str:
    """`cell` without what a spreadsheet's number formats put around the digits.

    >>> [_undressed(cell) for cell in ("($5.50)", "5,50 €", "5-", "12%", "１２")]
    ['-5.50', '5,50', '-5', '12e-2', '12']
    """
    if len(cell) > _LONGEST_NUMBER:
        return ""
    cell = _CURRENCY.sub("", unicodedata.normalize("NFKC", cell))
    if cell.endswith("-") or (cell.startswith("(") and cell.endswith(")")):
        cell = "-" + cell[:-1].removeprefix("(")
    return cell[:-1].rstrip() + "e-2" if cell.endswith("%") else cell


def marks_that_fit(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number.

    >>> marks_that_fit("1,5"), marks_that_fit("1,234"), marks_that_fit("1,2,3")
    ([','], ['.', ','], [])
    """
    digits = _undressed(cell)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(digits)]


class DecimalMark:
    """What one file has shown about its numbers, to settle those such as 1,234."""

    def __init__(self, given: str | None, delimiter: str) -> None:
        self._given = given
        self._seen: set[str] = set()
        # Spreadsheets write semicolons where the comma is the decimal mark.
        self._point_is_usual = delimiter != ";"

    def observe(self, cells: Sequence[str]) -> None:
        self._seen.update(fit[0] for fit in map(marks_that_fit, cells) if len(fit) == 1)

    @property
    def known(self) -> str | None:
        return self._given or (next(iter(self._seen)) if len(self._seen) == 1 else None)

    @property
    def point_is_decimal(self) -> bool:
        return self.known == "." or (self.known is None and self._point_is_usual)


class Column:
    """Holds numbers if most of its first values are numbers, booleans if all are, or else text."""

    def __init__(self, name: str, role: Role, mark: DecimalMark) -> None:
        self.name = name
        self._role = role
        self._mark = mark
        self._kinds: Counter[str] = Counter()

    def observe(self, cells: Sequence[str]) -> None:
        wanted = SAMPLE_VALUES - self._kinds.total()
        if wanted > 0 and self._role != "text":
            sample = [cell for cell in cells if cell.lower() not in _MISSING][:wanted]
            self._kinds.update(map(self._kind_of, sample))
            if self._holds_numbers():
                self._mark.observe(sample)

    def convert(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[Any]:
        """One value for each cell; None where it is missing."""
        if self._role == "id" and self._kinds.keys() == {"number"}:
            return [int(cell) if _WHOLE.fullmatch(cell) else cell or None for cell in cells]
        if self._holds_numbers():
            return self._numbers(cells, lines)
        if self._role == "auto" and self._kinds.keys() <= {"boolean"}:
            lowered = zip(map(str.lower, cells), cells, strict=True)
            return [None if low in _MISSING else _BOOLEANS.get(low, cell) for low, cell in lowered]
        return [cell or None for cell in cells]

    def _kind_of(self, cell: str) -> str:
        if self._role == "id":
            return "number" if _WHOLE.fullmatch(cell) else "text"
        if _CODE.fullmatch(cell):
            return "code"
        if marks_that_fit(cell):
            return "number"
        return "boolean" if cell.lower() in _BOOLEANS else "text"

    def _holds_numbers(self) -> bool:
        if self._role != "auto":
            return self._role == "number"
        return 2 * self._kinds["number"] > self._kinds.total() and not self._kinds["code"]

    def _numbers(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[Any]:
        if self._mark.point_is_decimal:
            try:
                numbers = _decode_numbers(f"[{','.join(cells)}]")
            except msgspec.DecodeError:
                pass
            else:
                if len(numbers) == len(cells):  # or else some cell held a comma
                    return numbers
        if self._mark.known is None:
            self._mark.observe(cells)
        return list(map(self._number, cells, lines))

    def _number(self, cell: str, line: int) -> int | float | str | None:
        if _WHOLE.fullmatch(cell):
            return int(cell)
        fit = marks_that_fit(cell)
        if not fit or (self._role == "auto" and _CODE.fullmatch(cell)):
            return None if cell.lower() in _MISSING else cell
        mark = fit[0]
        if len(fit) == 2 and ("," in cell or ("." in cell and not self._mark.point_is_decimal)):
            if self._mark.known is None:
                raise FileError(
                    f"line {line}: {cell!r} in column {self.name!r} could be thousands or a "
                    "fraction; give --decimal-mark point or --decimal-mark comma"
                )
            mark = self._mark.known
        plain = _undressed(cell).translate(_TO_PYTHON[mark])
        return int(plain) if plain.lstrip("+-").isdigit() else float(plain)
