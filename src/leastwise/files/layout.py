"""Where the table lies in a grid of text: below any titles, above any footer. For text files and sheets."""

import re
from collections import Counter
from itertools import pairwise

from leastwise.errors import DataError, counted
from leastwise.files.options import MISSING, MISSING_AMONG_NUMBERS
from leastwise.files.origins import Header
from leastwise.files.spellings import is_date, is_number

Row = list[str]  # cells without their padding

_MARKS = {*MISSING, *MISSING_AMONG_NUMBERS}
_is_total = re.compile(r"(grand |sub)?totals?:?$|(sum|summe|gesamt|average|mean):?$", re.IGNORECASE).match
_is_remark = re.compile(
    r"# |\* |`{3}|©|\(?\d+ (rows?|records?)\b|(sources?|notes?|totals?)\s*:|(generated|exported|end of) ",
    re.IGNORECASE,
).match


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells in a row; of equals, the one that comes first."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row) and not is_comment(row))
    return max(widths, key=widths.__getitem__, default=1)


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#" if len(row) == 1 else "# ")


def _is_value(cell: str) -> bool:
    return bool(is_number(cell) or is_date(cell))


def find_header(rows: list[Row]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row holds names."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if len(filled) < 2:
        return (filled or [0])[0], True
    body = [rows[index] for index in filled[len(filled) // 2 :][-20:]]
    width = usual_width(body)
    body = [row for row in body if len(row) == width][:5] or body
    used = {j for row in body for j, cell in enumerate(row) if cell}
    fullest = max(body, key=lambda row: sum(map(bool, row)))
    numeric = [j for j, cell in enumerate(fullest) if _is_value(cell)]

    def aligned(row: Row) -> Row:
        return ["", *row] if len(row) == width - 1 > 1 else row + [""] * (len(fullest) - len(row))

    def cover(row: Row) -> int:
        return sum(bool(cell) for j, cell in enumerate(aligned(row)) if j in used)

    def could_head(row: Row) -> bool:
        labelled = len(used) == 2 and len(row) > 1 and not any(row[: min(used) + 1])
        return 2 * cover(row) + labelled > len(used)

    start = next((index for index in filled if could_head(rows[index])), filled[0])
    for index in filled[filled.index(start) + 1 :]:
        cells = [cell for j in numeric if (cell := aligned(rows[index])[j]) not in _MARKS]
        if cells and not any(map(_is_value, cells)):
            set_apart = not any(rows[index - 1]) or rows[start][0].startswith("#")
            if cover(rows[index]) + set_apart > cover(rows[start]) and not is_comment(rows[index]):
                start = index
        elif len(rows[index]) == width and (len(cells) > 1 or cover(rows[index]) >= cover(fullest)):
            break
    cells = [cell for j in numeric if (cell := aligned(rows[start])[j]) not in _MARKS]
    if not cells or not all(map(_is_value, cells)) or _are_numbered_names(cells):
        return start, True
    # Values are no names: the names are a sparse row just above, or there are none.
    above = rows[start - 1] if start and not is_comment(rows[start - 1]) else []
    return (start - 1, True) if any(above) and len(above) >= min(2, width - 1) else (start, False)


def _are_numbered_names(cells: Row) -> bool:
    """Years, or 0, 1, 2, or a run of dates."""
    if len(cells) > 2 and all(map(is_date, cells)):
        return True
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 5]
    steps = {b - a for a, b in pairwise(numbers)}
    if len(numbers) < max(2, len(cells)) or 0 in steps:
        return False
    return all(1900 <= number <= 2100 for number in numbers) or (
        numbers[:3] in ([0, 1], [0, 1, 2], [1, 2, 3]) and steps == {1}
    )


def name_columns(names: Row, body: list[Row], place: str) -> Header:
    """Give each column a name of its own. `place` is where the names are."""
    names = [" ".join(name.split()) if "\n" in name or "\u00a0" in name else name for name in names]
    first = next((j for j in range(len(names)) if names[j] or any(any(row[j : j + 1]) for row in body)), 0)
    header, taken, counts = Header([]), set(names), Counter(names)
    seen: Counter[str] = Counter()
    for j, given in enumerate(names):
        seen[given] += 1
        is_label = j == first and given in ("", "Unnamed: 0") and any(names)
        name = given
        if not given or seen[given] > 1:
            name = f"{given}_{seen[given]}" if given else "row" if is_label else f"column_{j + 1}"
            while name in taken:
                name += "_"
        taken.add(name)
        header.names.append(name)
        if is_label:
            header.row_labels = name
        if not given:
            header.unnamed.add(name)
        elif counts[given] > 1:
            header.repeated[name] = f"{counts[given]} columns are named {given} in {place}. Rename all but one."
    return header


def read_header(
    rows: list[Row], lines: list[int], header_row: int | None, unit: str, name: str, may_be_short: bool = True
) -> tuple[Header, int]:
    """The header, and the index of the first row below it. `lines` numbers the rows, as `unit`s of `name`."""
    if not any(map(any, rows)):
        raise DataError(f"{name} is empty.")
    if header_row and not any(line == header_row and any(row) for line, row in zip(lines, rows, strict=True)):
        raise DataError(f"header_row is {header_row}, but {name} has no names in that {unit}.")
    if header_row is None:
        start, named = find_header(rows)
    else:
        start, named = (lines.index(header_row), True) if header_row else (0, False)
    body = rows[start + named :]
    names, width = list(rows[start]), usual_width(body)
    full = [row for row in body if len(row) == width]
    if not named:
        names = [""] * width
    elif names[0] == "#" and len(names) == width + 1:
        del names[0]
    elif len(names) < width and len(full) > sum(len(row) == len(names) for row in body):
        if not any(any(row[len(names) :]) for row in full):
            names += [""] * (width - len(names))
        elif may_be_short and len(names) == width - 1 and len({row[0] for row in full}) == len(full) > 1:
            names.insert(0, "")  # as R's write.table writes row labels
    while len(names) > width and full and not names[-1]:
        names.pop()
    if names[0].startswith("# ") and not names[0].startswith("# of"):
        names[0] = names[0][2:]
    header = name_columns(names, body, f"{unit} {lines[start]} of {name}")
    if header_row is None and not named:
        note = "There seems to be no header, so the columns are numbered. If there is one, give header_row=."
        header.notes[note] = True
    if header_row is None and (titles := sum(map(any, rows[:start]))):
        header.notes[f"The table starts in {unit} {lines[start]}, below {counted(titles, f'title {unit}')}."] = False
    if header_row is None and named and len(body) > 2 and _holds_units(body[0], body[1:6]):
        header.notes[f"{unit.title()} {lines[start + 1]} was left out: it seems to hold units."] = True
        start += 1
    return header, start + named


def _holds_units(row: Row, below: list[Row]) -> bool:
    """Words over every column of numbers, and nothing that could be a level over the others."""
    if any(map(_is_value, row)) or any(len(other) != len(row) for other in below):
        return False
    numeric = {j for j in range(len(row)) if any(_is_value(other[j]) for other in below)}
    words = {j for j, cell in enumerate(row) if cell not in MISSING}
    bracketed = {j for j in words if row[j][0] + row[j][-1] in ("()", "[]")}
    return (len(words & numeric) > 1 or bool(bracketed & numeric)) and words <= numeric | bracketed


def find_footer(rows: list[Row], header: Header) -> int:
    """The index at which totals and remarks begin among a table's last rows. They are noted in `header`."""
    end = len(rows)
    for index in range(len(rows) - 1, 0, -1):
        cells = [cell for cell in rows[index] if cell]
        if not cells:
            continue
        j = rows[index].index(cells[0])
        above = [row[j] for row in rows[:index] if len(row) > j and row[j] and sum(map(bool, row)) > 1]
        is_lone = len(cells) == 1 < len(header.names) and j <= 1 and not _is_value(cells[0])
        among_values = " " in cells[0] and bool(above) and _is_value(above[-1])
        last_full = max((i for i in range(index) if sum(map(bool, rows[i])) > 1), default=index) if is_lone else index
        set_apart = not all(map(any, rows[last_full:index])) and len(rows[index][j].split()) > 1
        is_total = _is_total(cells[0]) and cells[0] not in above and all(map(_is_value, cells[1:]))
        if not (is_total and above) and not (is_lone and (_is_remark(cells[0]) or among_values or set_apart)):
            break
        end = index
    if footer := [cell for row in rows[end:] for cell in row if cell]:
        header.notes[f"The footer that begins {footer[0][:40]!r} was left out."] = True
    return end
