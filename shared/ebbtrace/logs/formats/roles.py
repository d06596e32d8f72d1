"""Which column plays which role."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from ebbtrace.errors import InputError

# Each role has patterns for `plain` headings, best first. Two columns that fit one are a tie.
_HEADINGS = {
    "learner": (
        "learner",
        "(learner|user|student|anonstudent)id",
        "student|user",
        "itestid",
        "pupilid",
        "(student|pupil)?email(address)?",
        "username",
        "pupil|(student|pupil|full)name",
    ),
    "name": ("learnername",),
    "concept": (
        "concepts?",
        "conceptname",
        "conceptid",
        "skills?",
        "skillname",
        "skillid",
        r"kc\(default\)",
        # DataShop adds these two models to every export, so they come last.
        r"kc|kc\((?!singlekc\)|uniquestep\)).*\)",
        "topics?",
        r"kc\(.*\)",
    ),
    "correct": (
        *("correct", "iscorrect", "correctfirstattempt", "outcome", "score"),
        "points(earned|awarded)?|earnedpoints|marks?",
    ),
    "maximum": (
        "max(imum)?(points|marks?|score)?|(points|marks)(possible|available)|possiblepoints|outof",
    ),
    "item": ("items?", "itemid", "problemid", "questionid|qid", "question|problem"),
    "quiz": tuple(f"{a}{b}" for a in ("quiz", "assessment", "assignment") for b in ("name", "")),
    "time": ("time", "timestamp", "firsttransactiontime", "datetime", "date", "starttime"),
    "order": ("order", "orderid"),
    "intensity": ("intensity",),
    "school": ("school", "schoolid", "schoolname"),
    "class": ("class", "classname", "classid"),
    "split": ("split",),
    "prerequisites": ("prerequisites?|prereqs?",),
}
_ANY_HEADING = re.compile("|".join(pattern for role in _HEADINGS.values() for pattern in role))
_DATA = re.compile(r"(?i)^([-+0-9][0-9.,:/ %TZ+-]*|true|false|yes|no|(in)?correct|wrong)$|@")


@lru_cache(4096)
def plain(heading: str) -> str:
    """The heading without case, spacing or punctuation, but for the brackets of `KC(...)`."""
    # R writes brackets and spaces as dots.
    heading = re.sub(r"(?i)^kc\.\.?(.+)\.$", r"kc(\1)", heading)
    letters = re.sub(r"[^\w()]|_", "", heading.casefold())
    return letters if letters.startswith("kc(") else re.sub(r"[()]", "", letters)


@lru_cache(4096)
def has_role(heading: str) -> bool:
    return bool(_ANY_HEADING.fullmatch(plain(heading)))


def find_roles(
    source: str,
    headings: Sequence[str],
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    chosen: Mapping[str, str] | None = None,
    usual: Mapping[str, str] | None = None,
    only_usual: bool = False,
) -> dict[str, str]:
    """The heading for each role that has one.

    `chosen` is what `--column` said, where an empty name turns a role off. It is None for tables
    that `--column` does not apply to, so that messages offer only fixes that work.
    `usual` holds the headings that this kind of export prefers, and `only_usual` takes no others.
    """
    roles = [*required, *optional]
    for role in chosen or {}:
        if role not in roles:
            raise InputError(f"--column: {role!r} is not a role. Use one of {', '.join(roles)}.")
    named = {
        role: named_heading(source, headings, name) for role, name in (chosen or {}).items() if name
    }
    free = [heading for heading in headings if heading not in named.values()]
    found, open_to_any = {}, [] if only_usual else free
    for role in roles:
        matches = (
            [heading for heading in headings if heading == named.get(role)]
            if role in (chosen or {})
            else _alike(free, (usual or {}).get(role)) or best_matches(role, open_to_any)
        )
        fix = f"Name the right one {role!r}"
        if chosen is not None:
            fix += f", or pass --column {role}=NAME"
        if len(set(matches)) < len(matches):
            raise InputError(f"{source} has two columns named {matches[0]!r}. Rename one.")
        if len(matches) > 1:
            raise InputError(f"{source}: any of {_listed(matches)} could be {role}. {fix}.")
        if matches:
            found[role] = matches[0]
        elif role in required:
            spare = [h for h in free if h and not any(best_matches(r, [h]) for r in required)]
            raise InputError(_lacking(source, role, headings, fix if spare else "Add one"))
    return found


def _lacking(source: str, role: str, headings: Sequence[str], fix: str) -> str:
    known = sum(map(has_role, headings))
    # Such a row is a learner's, and must not be printed.
    if known < 2 and any(_DATA.search(heading) for heading in headings):
        return (
            f"{source} has no {role} column, and seems to have no row of column names. "
            "Add one at the top, such as learner,concept,correct."
        )
    other = ", or give each item's concept with --concepts" if role == "concept" else ""
    return f"{source} has no {role} column, only {_listed(headings)}. {fix}{other}."


def best_matches(role: str, headings: Sequence[str]) -> list[str]:
    known = list(filter(has_role, headings))
    for pattern in _HEADINGS[role]:
        if matches := [heading for heading in known if re.fullmatch(pattern, plain(heading))]:
            return matches
    return []


def named_heading(source: str, headings: Sequence[str], name: str) -> str:
    if name in headings:
        return name
    alike = set(_alike(headings, name))
    if len(alike) == 1:
        return alike.pop()
    close = get_close_matches(name, headings, n=1)
    fix = f"Did you mean {close[0]!r}?" if close else f"Choose from {_listed(headings)}."
    raise InputError(f"{source} has no column {name!r}. {fix}")


def _alike(headings: Sequence[str], name: str | None) -> list[str]:
    return [heading for heading in headings if heading and name and plain(heading) == plain(name)]


def _listed(headings: Iterable[str], limit: int = 20) -> str:
    shown = [repr(heading[:40]) for heading in headings if heading]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "") or "unnamed ones"
