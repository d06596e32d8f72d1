"""The school systems' tables of marks. `wide` reads them all."""

import re
from collections.abc import Sequence

from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.systems import brightspace, canvas, moodle
from ebbtrace.logs.systems.layout import NUMBER, UNMARKED, Attempts, Layout, Marks, headed, matching
from ebbtrace.names import narrow

_EMAIL = "email(address)?"
_EXCUSED = "a learner who was excused"
_BRACKET = re.compile(r"(?P<question>.*) \[(?P<word>[^\[\]]+)\](\.\d+)?", re.DOTALL)
_BLACKBOARD = re.compile(
    r"(?i)(?P<name>.+) \[Total Pts: (?P<maximum>[\d.,]+) ?"
    r"(?P<shown>Score|Percentage|Complete.*|)\] \|(?P<id>\d+)"
)


def _google_scores(headings: Sequence[str]) -> dict[int, Marks]:
    """In any language, a column of scores lies between its answers and its feedback."""
    stems = [found and found["question"].strip() for found in map(_BRACKET.fullmatch, headings)]
    return {
        place: Marks(stem)
        for place, stem in enumerate(stems)
        if stem
        and place
        and (
            "[Score]" in headings[place][len(stem) :]
            or (headings[place - 1] == stem and stems[place + 1 : place + 2] == [stem])
        )
    }


def _google_time(attempts: Attempts) -> None:
    """The time comes first in every language."""
    attempts.roles.setdefault("time", attempts.table.headings[0])


def _blackboard_items(headings: Sequence[str]) -> dict[int, Marks]:
    """A calculated column is out of `up to` some number, and so is not found."""
    fits = (_BLACKBOARD.fullmatch(narrow(heading)) for heading in headings)
    found = {place: fit for place, fit in enumerate(fits) if fit}
    return {
        place: Marks(
            "{name} ({id})".format_map(fit.groupdict()),
            100 if plain(fit["shown"]) == "percentage" and most else most,
        )
        for place, fit in found.items()
        for most in [float(re.sub(r",(?=\d{3})", "", fit["maximum"]).replace(",", "."))]
    }


def _gradescope_assignments(headings: Sequence[str]) -> dict[int, Marks]:
    names = set(map(plain, headings))
    return {
        place: Marks(heading, key=heading)
        for place, heading in enumerate(headings)
        if plain(heading)
        and {f"{plain(heading)}{e}" for e in ("maxpoints", "submissiontime")} <= names
    }


def _only_students(attempts: Attempts) -> None:
    if role := attempts.column("role"):
        attempts.left_out["a member of staff"] = role.says("Staff|Instructor|TA")


LAYOUTS = (
    Layout(
        "Google Forms",
        _google_scores,
        ids=("username|nutzername|nombredeusuario|nomdutilisateur", f"(your|school)?{_EMAIL}"),
        roles={
            "name": "(whatis|whats)?(your|student|pupil)?(full|firstandlast)?name"
            "|student|pupil|nombre|nom",
            "class": "(your)?(class(name|period)?|period)",
            "time": "timestamp|zeitstempel|marcatemporal|horodateur",
        },
        attempt=(),
        words={rf"-+ */ *{NUMBER}": UNMARKED},
        others=".*",
        prepare=_google_time,
    ),
    Layout(
        "Microsoft Forms",
        headed(
            rf"(?:Points|Punkte|Puntos|Pontos|Punti|Punten)\s?[-–:]\s(?P<name>.+?)"
            rf"(?:\s\(out of (?P<maximum>{NUMBER})\))?"
        ),
        signs=("totalpoints|gesamtpunktzahl|totalde(puntos|pontos|spoints)|puntitotali|totaal.*",),
        ids=(f"{_EMAIL}|correoelectrónico|adressedemessagerie|postaelettronica",),
        roles={
            "name": "name|nombre|nome?|naam",
            "class": r"(your)?(class(name|period)?|period)",
            "time": "completiontime|fertigstellungszeit|horade(finalización|conclusão)|heuredefin"
            "|oradicompletamento|tijdvanvoltooien",
        },
        attempt=("id",),
        gives_maxima=False,
        nobody="(?i)anonym(ous|e)?|an[óô]nim[oa]|anoniem",
        others=".*",
        ending=r" ?\(\d+-\d+\)( ?\(\d+\))?",
    ),
    Layout(
        "Canvas",
        canvas.questions,
        ids=("id",),
        roles={"name": "name", "class": "section", "time": "submitted"},
        attempt=(),
        others=".*",
        has_global_items=True,
        prepare=canvas.prepare,
        finish=canvas.leave_out_unmarked_essays,
    ),
    Layout(
        "Canvas gradebook",
        headed(r"(?P<name>.+ \(\d+\))"),
        signs=("id", "sisloginid|sisuserid|(current|final)score", "student|lastname"),
        ids=("id",),
        roles={"name": "student", "class": "section", "time": "date"},
        words={"(?i)ex": _EXCUSED},
        others=".*(id|account|score|points|grade|status)",
        is_course=True,
        has_global_items=True,
        prepare=canvas.prepare_gradebook,
    ),
    Layout(
        "Moodle",
        moodle.questions,
        ids=moodle.IDS,
        roles={"time": moodle.COMPLETED},
        attempt=(),
        # Moodle counts a question that was left blank as 0. Any word says that a mark is awaited.
        words={"[-–]": 0, r"\D+": UNMARKED},
        others=".*",
        prepare=moodle.prepare,
    ),
    Layout(
        "Moodle gradebook",
        headed(r"(?![^:]* total \()(?:[^:]+: )?(?P<name>.+?) \(Percentage\)", maximum=100),
        signs=("lastdownloadedfromthiscourse",),
        ids=moodle.IDS,
        others="institution|department|.*(real|percentage|letter|feedback|course)",
        is_course=True,
    ),
    Layout(
        "Gradescope",
        headed(rf"(?P<name>.+?) \((?P<maximum>-?{NUMBER}) pts?\)"),
        signs=("totalscore", "status|submissionid"),
        ids=(_EMAIL, "sid"),
        roles={"name": "name", "class": "sections?|sectionname", "time": "submissiontime"},
        attempt=("submissionid",),
        others=".*",
    ),
    Layout(
        "Gradescope course",
        _gradescope_assignments,
        ids=(_EMAIL, "sid"),
        roles={"name": "name", "class": "sections?|sectionname"},
        beside={"maximum": "{}maxpoints", "time": "{}submissiontime"},
        others="section.*|.*latenesshms",
        is_course=True,
    ),
    Layout(
        "ZipGrade",
        headed(
            r"(?:Points|EarnedPt|Q|#(?=\d+ Points Earned))(?P<key>\d+)(?: Points Earned)?"
            rf"(?:\s\(out of (?P<maximum>{NUMBER})\))?",
            "Q{key}",
        ),
        signs=("zipgradeid|prikey1|1primaryanswer",),
        ids=("zipgradeid|studentid",),
        roles={
            "class": "(quiz)?class",
            "quiz": "quizname",
            "time": "papertimestamp|quizcreated",
            "version": "keyversion",
        },
        beside={"maximum": "posspt{}|{}pointspossible", "verdict": "mark{}|{}grademark"},
        gives_maxima=False,
        nobody="0",
        others=".*",
    ),
    Layout(
        "Blackboard gradebook",
        _blackboard_items,
        ids=("username", "studentid"),
        words={"(?i)(needs grading|in progress).*": UNMARKED, "(?i)exempt.*": _EXCUSED},
        others="studentid|childcourseid|lastaccess|availability|.*totalptsupto.*",
        is_course=True,
        has_global_items=True,
    ),
    Layout(
        "Blackboard",
        headed(r"Auto Score ?(?P<key>\d*)", "Q{key}"),
        signs=(r"possiblepoints\d*",),
        ids=("username",),
        # Questions may come in any order, so only their wording says which is which.
        beside={
            "maximum": "possiblepoints{}",
            "override": "manualscore{}",
            "wording": "question{}",
        },
        others=".*",
        ending=r"\.download(long)?",
    ),
    Layout(
        "Brightspace gradebook",
        headed(rf"(?P<name>.+) Points Grade <\w+ MaxPoints:(?P<maximum>{NUMBER})\b.*>"),
        ids=("username", "orgdefinedid", _EMAIL),
        roles={"class": "sections"},
        others="endoflineindicator|.*(numerator|denominator|weightedgrade|schemesymbol).*",
        is_course=True,
        prepare=brightspace.prepare_gradebook,
    ),
    Layout(
        "Brightspace",
        headed("Score", "Q"),
        signs=("attemptstart", "qtype", "outof"),
        ids=("username", "orgdefinedid"),
        roles={"time": "attemptend"},
        attempt=("attempt",),
        beside={"maximum": "outof"},
        others=".*",
        ending=" - Attempt Details",
        finish=brightspace.one_row_for_each_question,
    ),
    Layout(
        "PrairieLearn",
        headed("Score", "Question", maximum=1),
        signs=("uid|submitstudent", "assessment", "question", "submissiondate"),
        ids=("uid|submitstudent",),
        roles={"name": "name", "quiz": "assessment", "time": "submissiondate"},
        beside={"wording": "question"},
        others=".*",
        prepare=_only_students,
    ),
)

_REFUSALS: dict[tuple[str, ...], str] = {
    ("itemid", "itemtype", "earnedpoints", "sectionnames"): (
        "is from Canvas's New Quizzes, whose report is not read. "
        "Export the course's gradebook instead."
    ),
    (moodle.STARTED, r"(grade|bewertung|calificación|note)\d+"): (
        "is a Moodle report without marks for each question. "
        "Download the quiz's Grades report, with 'Marks for each question' set to Yes."
    ),
    ("lastdownloadedfromthiscourse",): (
        "is a Moodle gradebook without maxima. Export it again with Percentage ticked among the "
        "display types, or download each quiz's Grades report."
    ),
    ("rank", "players?", "totalscore.*"): (
        "is a Kahoot report with only totals: its sheet of raw data, RawReportData, is missing. "
        "Download the whole report again, as a workbook."
    ),
    ("quizname", "percentcorrect"): (
        "is a ZipGrade export with only totals. Export the quiz in the full format."
    ),
}


def refusal(headings: Sequence[str]) -> str | None:
    """Say why a table that is known by its headings cannot be read."""
    is_sheet = list(headings[:1]) == ["Timestamp"] and "Score" in headings[1:3]
    if is_sheet and not matching(headings, "item|question|problem"):
        return (
            "looks like a form's linked Sheet, which has only each learner's total. "
            "In the form, open Responses and choose Download responses."
        )
    fitting = (signs for signs in _REFUSALS if all(matching(headings, sign) for sign in signs))
    return _REFUSALS.get(next(fitting, ()))
