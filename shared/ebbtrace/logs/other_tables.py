"""The tables that lie beside a teacher's exports and hold no answers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ebbtrace.errors import InputError, NoAnswersError
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import best_matches, plain
from ebbtrace.logs.formats.table import Table, TableSource, read_table

TOPICS, CLASS_LIST = "a table of topics", "a class list"

_OF_TOPICS = re.compile(
    "quiz(name)?|(item|question|topic|concept|prerequisite|note|comment)s?|school"
)
_TOPICS_NAME = re.compile(r"(?i)topics( ?\(\d+\)|[ _-]+(copy|old|backup).*)?")

_OWN = "(student|pupil|learner|user|sis|sisuser|sislogin)?"
OF_CLASS_LIST = {
    "first": f"{_OWN}(first|given|fore)names?|first|vorname|prénom|voornaam",
    "last": f"{_OWN}(last|family|sur)name|last|nachname|apellidos?|nomdefamille|achternaam",
    "name": "(student|pupil|learner)s?|(student|pupil|learner|full)?names?|nom|nombre|naam",
    "id": f"{_OWN}(id|idnumber|idnummer|number|no|username)|numérodidentification|númerodeid"
    f"|{_OWN}e?mail(address|adresse|adres)?|direccióndecorreo|adressedecourriel|correo|courriel",
    "class": "class(es|name)?|klasse|classe|clase|klas",
    "groups": "groups|sections|gruppen|grupos|groupes|groepen",
    "group": "(teaching)?group|section|gruppe|grupo|groupe|set",
    "form": "form(group)?|tutorgroup|reg(group)?|homeroom|period|cohort",
    "year": "year(group)?|gradelevel",
    "school": "school(name)?",
    "role": "roles?",
    "other": "notes|comments?|teacher|tutor|department|institution|gender|sex|dob|dateofbirth"
    "|house|(middle|preferred)name|city|citytown|country|phone|lastaccess(tocourse)?|status",
}
"""The `plain` headings of each kind of column that a class list may have."""
_WHO = re.compile("|".join(OF_CLASS_LIST[kind] for kind in ("first", "last", "name", "id")))
_ANY = re.compile("|".join(OF_CLASS_LIST.values()))
_MAYBE_MARKS = re.compile(r"\d|score|mark|point|total|result|grade(?!level|$)")
# `Word classes` and `Formal register` are quizzes.
CLASS_LIST_NAME = re.compile(
    r"(?i)(?<![a-z])(class[ _-]?lists?|roster|participants)(?![a-z])"
    r"|^(classes|register|pupils|students)$"
)


class OtherTableError(NoAnswersError):
    def __init__(self, name: str, kind: str) -> None:
        super().__init__(f"{name} is {kind}, and holds no answers. Give the exports too.")
        self.kind = kind


def names_people(headings: Sequence[str]) -> bool:
    return any(_WHO.fullmatch(plain(heading)) for heading in headings)


def kind_of(title: str, headings: Sequence[str]) -> str | None:
    """Say what a table is, if its headings or its name leave no doubt that it is no log."""
    names = [plain(heading) for heading in headings if heading]
    if best_matches("concept", headings) and (
        all(map(_OF_TOPICS.fullmatch, names)) or _TOPICS_NAME.fullmatch(title)
    ):
        return TOPICS
    if not names_people(headings) or best_matches("correct", headings):
        return None
    unknown = [name for name in names if not _ANY.fullmatch(name)]
    is_called_so = CLASS_LIST_NAME.search(title) and not any(map(_MAYBE_MARKS.search, unknown))
    return CLASS_LIST if is_called_so or not unknown else None


def read_people(source: TableSource) -> Table:
    """Read every column of a class list. A lone `Students` above its header is only a title."""
    with suppress(InputError):
        if _is_full_header(
            (table := read_table(source, Sought(is_export=_is_full_header))).headings
        ):
            return table
    return read_table(source, Sought(is_export=names_people))


def _is_full_header(headings: Sequence[str]) -> bool:
    return names_people(headings) and sum(bool(_ANY.fullmatch(plain(h))) for h in headings) > 1


@contextmanager
def unless_a_class_list(source: TableSource) -> Iterator[None]:
    """Look again at a table that fails as a log.

    `Name` heads no log, so a row such as `Last, First` below it is taken for the header.
    """
    try:
        yield
    except NoAnswersError:
        raise
    except InputError as error:
        try:
            table = read_people(source)
        except InputError:
            raise error from None
        # Under a lone heading, whole rows of marks would pass for names.
        lone = (
            table.column_at(0).by_row().tolist()
            if len(table.cells) == 1 == len(table.headings)
            else []
        )
        has_marks = any(re.search(r"[,;|]\s*\d", text) for text in lone)
        if has_marks or kind_of(table.title, table.headings) != CLASS_LIST:
            raise
        raise OtherTableError(table.name, CLASS_LIST) from None
