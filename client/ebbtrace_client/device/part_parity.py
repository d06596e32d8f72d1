"""Comparing a bundle's part of each kind of round with what a school adds for that learner."""

from dataclasses import replace

import numpy as np
import torch

from ebbtrace.arrays import Floats
from ebbtrace.engine.choice import using_engine
from ebbtrace.engine.encoding import encode
from ebbtrace.federation.rounds.apart import each_learner
from ebbtrace.federation.rounds.calibrating import Calibrating
from ebbtrace.federation.rounds.kind import Kind, Learners
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace_client.device.graphs.rounds.tasks import kinds_of
from ebbtrace_client.device.parity import as_log, varied_answers
from ebbtrace_client.device.runtime.arguments import Answer
from ebbtrace_client.device.runtime.bundle import Bundle
from ebbtrace_client.device.runtime.parts import Draw, own_part

_ANSWERS = {"gradient": 70, "offsets": 70}
"""So many fill more than one segment, and these two tasks carry all that passes between them."""
_FEW_ANSWERS = 20
"""With many more, each of the judge's gains would be at its bound, right or wrong."""
_CONCEPTS = 6
"""With so few, the learner comes back to them."""
_SPREAD = 0.3


# The kernels would first have to be compiled, which takes longer than all of an export.
@using_engine("reference")
def part_errors(setting: Setting, bundle: Bundle) -> dict[str, float]:
    """Give the largest difference in each task, whose vectors are at most 1 long."""
    every, errors = _returning_answers(setting), {}
    for task, kind in kinds_of(setting).items():
        answers = _with_inside(every, setting, _ANSWERS.get(task, _FEW_ANSWERS))
        request, draw = invented_request(kind, setting), school_draws(0)
        found = own_part(bundle, answers, task, request, draw)
        errors[task] = float(np.abs(found - school_part(kind, setting, answers, request)).max())
    return errors


def school_part(
    kind: Kind, setting: Setting, answers: list[Answer], request: Floats, seed: int = 0
) -> Floats:
    """Give the learner's row of `each_learner`. A school leaves out what the curriculum lacks."""
    inside = [answers[turn] for turn in _turns_inside(answers, setting)]
    if not inside:
        return np.zeros(kind.sizes(setting)[1])
    histories = encode(as_log(inside), setting.curriculum, setting.terms.architecture.clock)
    learners = Learners(histories, seed.to_bytes)
    return np.asarray(next(each_learner(kind, setting, kind.models(setting, request), learners))[0])


def school_draws(seed: int) -> Draw:
    """Give the draws that `school_part` makes with this seed."""
    return np.random.default_rng(seed).random


def invented_request(kind: Kind, setting: Setting, seed: int = 0) -> Floats:
    """Invent models that forget within days, and in which concepts teach each other."""
    like, rng = setting.stepped, np.random.default_rng(seed)
    usual = like.vector.clone()
    for name, shift in (("forgetting", 2), ("cross_transfer", 2)):
        like.layout.unpack(usual)[name].add_(shift)
    request = torch.cat([*[usual] * kind.models_sent, setting.stated]).numpy()
    request = request + _SPREAD * rng.normal(size=len(request))
    extras = [1, 1, 1, _SPREAD] if isinstance(kind, Calibrating) else []
    return np.concatenate([request, extras], dtype=np.float32)


def _returning_answers(setting: Setting) -> list[Answer]:
    some = setting.curriculum.with_concepts(setting.curriculum.concepts[:_CONCEPTS])
    return varied_answers(replace(setting.untrained, curriculum=some), 4 * max(_ANSWERS.values()))


def _with_inside(answers: list[Answer], setting: Setting, count: int) -> list[Answer]:
    """Take answers until so many are within the curriculum."""
    return answers[: _turns_inside(answers, setting)[:count][-1] + 1]


def _turns_inside(answers: list[Answer], setting: Setting) -> list[int]:
    known = set(setting.curriculum.concepts)
    return [turn for turn, answer in enumerate(answers) if known.issuperset(answer.concepts)]
