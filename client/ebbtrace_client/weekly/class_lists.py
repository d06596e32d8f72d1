"""Reading class lists, as a school's system writes them or a teacher types them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import python_calamine as calamine

from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.other_tables import CLASS_LIST_NAME, OF_CLASS_LIST, names_people, read_people
from ebbtrace.progress import logger

_NO_CLASS = re.compile(r"(?i)no groups?|none|n/?a|-|")
_STAFF = re.compile(r"(?i)(?!.*(student|pupil|learner)).*(teacher|instructor|manager)")
_AGAIN = re.compile(r"(?<=.) ?\(\d+\)$")
_NOT_OF_THE_CLASS = re.compile(r"(?i)courseid_\d+|^sheet ?\d+$| ?\(\d+\)$| - copy$")


@dataclass(frozen=True)
class Pupil:
    """One row of a class list."""

    name: str
    ids: frozenset[str]
    """Email addresses, usernames and numbers, in lower case."""
    classes: frozenset[str]
    """The one name is empty where the whole list is of a class that it does not name."""
    source: str
    is_staff: bool = False


def read_class_lists(paths: Sequence[str]) -> list[Pupil]:
    # In the folder's order a second download follows the first, and says where each pupil is now.
    firsts = {path: Path(path).with_stem(_AGAIN.sub("", Path(path).stem)) for path in paths}
    latest = {first if str(first) in paths else Path(path): path for path, first in firsts.items()}
    for path in sorted(set(paths) - set(latest.values())):
        logger.info("%s is not used, as it was downloaded again.", Path(path).name)
    pupils = [
        pupil for path in latest.values() for each in _tables(path) for pupil in _pupils(*each)
    ]
    # By hand, one class gets typed as both 7a and 7A.
    uses, usual = Counter(name for pupil in pupils for name in pupil.classes), dict[str, str]()
    for name in sorted(uses, key=lambda name: (-uses[name], name)):
        usual.setdefault(name.casefold(), name)
    return [replace(p, classes=frozenset(usual[c.casefold()] for c in p.classes)) for p in pupils]


def _tables(path: str) -> Iterator[tuple[Table, str]]:
    """Give the list, or each that a workbook has, and the class that its name suggests."""
    titles = _filled_sheets(path)
    if len(titles) < 2:
        yield read_people(path), _class_in(Path(path).stem)
        return
    for title in titles:
        table = read_people(f"{path}#{title}")
        if names_people(table.headings):
            yield table, _class_in(title) or _class_in(Path(path).stem)
        else:
            logger.warning("Left out %s, which has no column of names.", table.name)


def _filled_sheets(path: str) -> list[str]:
    if Path(path).suffix.lower() not in (".xlsx", ".xls", ".ods"):
        return []
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            return [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and sheet.visible == calamine.SheetVisibleEnum.Visible
                and book.get_sheet_by_name(sheet.name, load_merged_cells=False).height
            ]
    except calamine.CalamineError:  # The reader has read it, so it is text under a workbook's name.
        return []


def _class_in(title: str) -> str:
    return CLASS_LIST_NAME.sub("", _NOT_OF_THE_CLASS.sub("", title)).strip(" _-").replace("|", "/")


def _pupils(table: Table, own_class: str) -> Iterator[Pupil]:
    columns = defaultdict[str, list[list[str]]](list)
    for place, heading in enumerate(table.headings):
        kinds = (kind for kind, form in OF_CLASS_LIST.items() if re.fullmatch(form, plain(heading)))
        if place in table.cells and (kind := next(kinds, None)):
            texts = table.column_at(place).by_row().tolist()
            # Where lists were pasted together, the heading comes again.
            cells = [" ".join(text.split()) * (text != heading) for text in texts]
            columns[kind] += [cells] * any(cells)
    empty = [""] * len(table.rows)

    def first_of(*kinds: str) -> list[str]:
        return next((cells for kind in kinds for cells in columns[kind]), empty)

    # Beside a first name, `Name` or `Nom` is the surname, and beside a surname the first name.
    first = first_of("first", "name")
    last = first_of("last", "name") if columns["first"] else first_of("last")
    classes = _classes(columns) or [frozenset([own_class])] * len(empty)
    for row, role in enumerate(first_of("role")):
        is_whole = set(first[row].split()) < set(last[row].split()) and not columns["last"]
        name = last[row] if is_whole else f"{first[row]} {last[row]}".strip()
        ids = {cells[row].casefold().removesuffix(".0") for cells in columns["id"]} - {""}
        if name or any(not each.isdigit() or first is empty for each in ids):
            yield Pupil(name, frozenset(ids), classes[row], table.name, bool(_STAFF.match(role)))


def _classes(columns: dict[str, list[list[str]]]) -> list[frozenset[str]] | None:
    kind = next((kind for kind in ("class", "groups", "group", "form") if columns[kind]), None)
    if kind is None:
        return None
    # Moodle joins a learner's groups with commas. A single class may have one in its name.
    joiner = r"\||, " if kind == "groups" else r"\|"
    parts = ([name.strip() for name in re.split(joiner, cell)] for cell in columns[kind][0])
    found = [frozenset(name for name in own if not _NO_CLASS.fullmatch(name)) for own in parts]
    # Each year and each school may have a class A.
    for places in (*columns["year"], *columns["school"]):
        rows = list(zip(places, found, strict=True))
        placed = {(place, name) for place, own in rows for name in own if place}
        homes = Counter(name for _, name in placed)
        found = [
            frozenset(f"{place} {name}".strip() if homes[name] > 1 else name for name in own)
            for place, own in rows
        ]
    return found if any(found) else None
