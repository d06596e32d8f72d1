"""The tables that lie beside a teacher's exports and hold no answers."""

import re
from collections.abc import Sequence

from ebbtrace.errors import NoAnswersError
from ebbtrace.logs.formats.roles import best_matches, plain

TOPICS, CLASS_LIST = "a table of topics", "a class list"

_OF_TOPICS = re.compile(
    "quiz(name)?|(item|question|topic|concept|prerequisite|note|comment)s?|school"
)
_WHO = re.compile(
    "(student|pupil|learner)s?|(student|pupil|learner|user|full|first|given|fore|last|family|sur)?"
    "name|(student|pupil|learner|user)?(id|idnumber|number)|(student|pupil)?email(address)?"
    "|vorname|nachname|emailadresse|nombre|apellidos?|direccióndecorreo|prénom|nom(defamille)?"
    "|adressedecourriel"
)
_WHERE = re.compile(
    "class(es|name)?|(group|section|form|set|cohort|note|role)s?|school|year|teacher|department"
    "|institution|gruppen|grupos|groupes|klasse|classe|clase"
)
_CLASS_LIST_NAME = re.compile(
    r"(?i)(?<![a-z])(class[ _-]?lists?|classes|roster|register|participants)(?![a-z])"
)


class OtherTableError(NoAnswersError):
    def __init__(self, name: str, kind: str) -> None:
        super().__init__(f"{name} is {kind}, and holds no answers. Give the exports too.")
        self.kind = kind


def kind_of(title: str, headings: Sequence[str]) -> str | None:
    """Say what a table is, if its headings or its name leave no doubt that it is no log."""
    names = [plain(heading) for heading in headings if heading]
    if all(map(_OF_TOPICS.fullmatch, names)) and best_matches("concept", headings):
        return TOPICS
    if not any(map(_WHO.fullmatch, names)) or best_matches("correct", headings):
        return None
    is_only_people = all(_WHO.fullmatch(name) or _WHERE.fullmatch(name) for name in names)
    return CLASS_LIST if is_only_people or _CLASS_LIST_NAME.search(title) else None
