"""The readout of a round's model, and the learner's marks as they stood before each return."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ebbtrace.federation.rounds.calibrating import EXTRAS, Calibrating
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.lessons.course import CALIBRATED_DOUBT, ODE_DOUBT, Course, ode_eases
from ebbtrace.lessons.shown import LESSON_BREAK, Outlook, ReadoutAtPairs
from ebbtrace.model import marks
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.readout import BANDS, Readout, usual_topic
from ebbtrace.model.step import STUDY
from ebbtrace.model.transfer import is_edge, unit_transfer
from ebbtrace_client.device.graphs.rounds.inputs import difficulties_in, model_in, shares_in
from ebbtrace_client.device.tracing.recording import Named

CARRIED = ("marks", "at_lesson", "at_moment", "days")
USUAL = usual_topic(0, 0)


def read_out(setting: Setting, given: Named) -> Named:
    """Give the `Course` that `Calibrating.models` leads to, and the marks before any answer."""
    model = model_in(setting.stepped, given)
    forgets, transfers, has_ease, shift = given["parameters"][-EXTRAS:]
    ease, transfer = ode_eases(model, shift * (has_ease > 0)), unit_transfer(model)
    item_eases = -difficulties_in(given, torch.arange(len(setting.curriculum.items)) + 1)
    bands = ease[:, None] + bands_above_ease(setting.curriculum, item_eases)
    none = torch.zeros_like(ease)
    doubt = none + torch.where(has_ease > 0, CALIBRATED_DOUBT, ODE_DOUBT)
    course = Course.of_columns(
        model,
        Readout(concepts={}, typical=USUAL, items={}),
        (ease, bands, none, doubt, none + 1),
        fades=(forgets > 0) & (none + (model.architecture.clock != "answers") > 0),
        gains=torch.where(is_edge(transfer) & (transfers > 0), transfer, 0),
    )
    unmarked = torch.zeros(1, len(ease), len(marks.MARKS))
    first = unmarked, unmarked + 0, none[None], torch.zeros(1)
    tables = {f"read_{name}": table for name, table in course._asdict().items()}
    return tables | dict(zip(CARRIED, first, strict=True))


def typical(given: Named) -> Named:
    """Weigh every answer against a typical learner's chance."""
    correct = given["correct"]
    return _summed(correct, torch.sigmoid(_eases(given)), correct != STUDY)


def pairs(setting: Setting, given: Named) -> Named:
    """Give a row for each pair of an answer and a concept. Time passes before an answer's first."""
    whose, pause = given["whose"], given["waited"]
    if setting.terms.architecture.clock != "days":
        pause = torch.full_like(pause, marks.NO_TIME)
    return {
        "pause": pause[whose] * (whose != pad(whose + 1, (1, 0))[:-1] - 1),
        "lifetime": given["read_lifetime"][given["which"]],
        "share": 1 / given["indicator"].sum(1)[whose],
        "ease": _eases(given)[whose],
        "score": given["correct"][whose],
    }


def mark(given: Named) -> Named:
    """Take a pair into the marks, and keep what they were as its lesson and its moment began."""
    before, pause, which = given["marks"], given["pause"], given["which"]
    begins = pause > LESSON_BREAK
    at_lesson = torch.where(begins[:, None, None], before, given["at_lesson"])
    at_moment = torch.where(
        pause[:, None] != 0, marks.column(before, "answers"), given["at_moment"]
    )
    days, waited = torch.where(begins, pause, given["days"]), marks.waited(before, pause)[0]
    taken = (given[name] for name in ("lifetime", "share", "ease", "score"))
    after = waited.index_copy(0, which, marks.answered(waited[which], *taken))[None]
    carried = zip(CARRIED, (after, at_lesson, at_moment, days), strict=True)
    found = {"lesson_marks": at_lesson, "lesson_days": days, "answered": at_moment[0][which]}
    return found | {f"next_{name}": value for name, value in carried}


def returns(like: Model, given: Named) -> Named:
    """Weigh the pairs that `returns_in` finds against the chances that were shown."""
    course = Course(*(given[f"read_{name}"] for name in Course._fields))
    which, every, score = given["which"], given["lesson_marks"], given["score"]
    pooled = marks.passed_on(marks.evidence(every), course.firmness).sum(1)
    rows, first = every.flatten(0, 1), torch.arange(len(which)) * len(course.ease)
    teachers = rows[first[:, None] + course.teachers[which]]
    outlook = Outlook(which, rows[first + which], pooled, teachers)
    chance = ReadoutAtPairs(course, like.architecture.clock, outlook).chance(given["lesson_days"])
    earlier = outlook.counted("answers")
    return _summed(score, chance, (score != STUDY) & (earlier > 0) & (earlier == given["answered"]))


def _summed(score: Tensor, chance: Tensor, counts: Tensor) -> Named:
    evidence = torch.stack(Calibrating.evidence(score, chance))
    return {"sum_evidence": torch.where(counts, evidence, 0).sum(1)}


def _eases(given: Named) -> Tensor:
    usual = shares_in(given) @ given["read_ease"][given["concepts"]]
    return usual - difficulties_in(given, given["listed"])


def bands_above_ease(curriculum: Curriculum, eases: Tensor) -> Tensor:
    """Give [K, BANDS]: how far `readout_of` puts each concept's bands, by its items' `eases`."""
    usual = torch.tensor(USUAL.bands)
    if curriculum.items:
        usual = usual + eases.mean(0)
    if not any(curriculum.links.values()):
        return usual
    items, concepts = (
        {name: place for place, name in enumerate(names)}
        for names in (curriculum.items, curriculum.concepts)
    )
    links = [(concepts[c], items[item]) for item, own in curriculum.links.items() for c in own]
    concept, item = np.array(sorted(links)).T
    sizes = np.bincount(concept, minlength=len(concepts))
    # The part of each band that the question of each rank in a concept makes up, as in `bands_of`.
    size, rank = sizes[concept, None], np.arange(len(links)) - (sizes.cumsum() - sizes)[concept]
    below = (np.linspace(0, 1, BANDS + 1) * size - rank[:, None]).clip(0, 1)
    parts = torch.tensor(np.diff(below) * BANDS / size, dtype=torch.float32)

    owner = torch.tensor(concept)
    hardness, order = (-eases[torch.tensor(item)]).topk(len(links))
    ranked = -hardness[(-owner[order].float()).topk(len(links)).indices]
    bands = torch.zeros(len(concepts), BANDS).index_add(0, owner, ranked[:, None] * parts)
    return torch.where(torch.tensor(sizes > 0)[:, None], bands, usual)
