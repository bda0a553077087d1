"""The notes of a table's figures: each once, with the rows or columns that it holds for."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from zkprof.quantities import listed
from zkprof.render.page import Cell, Table
from zkprof.render.wording import sentence_case
from zkprof.results import Basis, Caveat, Note

# A caption or the method gives these. Every other caveat changes what its figure means.
_ROUTINE = (
    *(None, Caveat.CONDITION, Caveat.WINDOW, Caveat.VALIDATED, Caveat.UNVALIDATED, Caveat.TRACER_SETUP),
    *(Caveat.HIDDEN_INSTRUCTION_SETS, Caveat.OTHER_INSTRUCTION_SETS),
)
_MOST_PLACES, _LONGEST_PLACE = 5, 50

_Place = tuple[int, int]  # row and column


class TableNote(NamedTuple):
    text: str
    is_urgent: bool  # It says why a figure is missing, or changes what one means.
    is_quotation: bool  # of a failed program, whose words must not be typeset


def notes_under(table: Table) -> list[TableNote]:
    cells = {(y, x): each for y, row in enumerate(table.rows) for x, each in enumerate(row) if each.basis}
    figures = {place for place, each in cells.items() if each.basis != Basis.UNAVAILABLE}
    places: dict[Note, list[_Place]] = {}
    for place, each in cells.items():
        for note in each.notes:
            places.setdefault(note, []).append(place)
    found = []
    for note, own in places.items():
        if text := note.text.removesuffix("."):
            where = _where(table, own, figures if own[0] in figures else set(cells))
            said = f"{where}: {text}." if where else f"{sentence_case(text)}."
            found.append(TableNote(said, _is_urgent(note, cells[own[0]]), note.caveat == Caveat.TARGET_FAILED))
    return found


def _is_urgent(note: Note, cell: Cell) -> bool:
    if note.caveat == Caveat.USER_MODE:  # No trace sees anything else.
        return cell.basis == Basis.MEASURED
    return cell.basis == Basis.UNAVAILABLE or note.caveat not in _ROUTINE


def _where(table: Table, own: Sequence[_Place], figures: set[_Place]) -> str:
    """Empty for a note that holds for every figure."""
    others = figures.difference(own)
    if not others or not table.header:
        return ""
    bases = dict.fromkeys(str(table.rows[y][x].basis) for y, x in own)
    if Basis.PUBLISHED not in bases and all(table.rows[y][x].basis == Basis.PUBLISHED for y, x in others):
        return sentence_case(listed(list(bases)))

    needed = 1 if len({each[0].text for each in table.rows}) == len(table.rows) else 2

    def row(y: int) -> str:
        names = (each.text for each in table.rows[y][: min(table.labels, needed)] if not each.basis)
        return textwrap.shorten(" ".join(names), _LONGEST_PLACE, placeholder="…")

    rows, columns = dict.fromkeys(y for y, _ in own), dict.fromkeys(x for _, x in own)
    by_row, by_column = list(dict.fromkeys(map(row, rows))), [table.header[x].text for x in columns]
    if not any(x in columns for _, x in others):
        return _some(by_column)
    if not any(y in rows for y, _ in others):
        return _some(by_row)
    if len(rows) == 1 or len(columns) == 1:
        return f"{_some(by_row)} ({_some(by_column)})"
    return f"{_some(min(by_column, by_row, key=len))} (in part)"


def _some(names: Sequence[str]) -> str:
    more = [f"{len(names) - _MOST_PLACES} more"] if len(names) > _MOST_PLACES else []
    return listed([*names[:_MOST_PLACES], *more])
