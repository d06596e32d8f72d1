"""Whether joining helped, judged at the school on learners who took no part in the rounds."""

from typing import Any

from ebbtrace.analysis.next_lesson import Lessons, lessons_of
from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Flags
from ebbtrace.engine.encoding import has_rests
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.progress import stage
from ebbtrace.training.fitting import curriculum_for, fit_log
from ebbtrace.training.metrics import log_loss_gain, mean_gain, score
from ebbtrace_client.school.tuning import tune_log

_LEAST_LEARNERS = 2
_BIAS_ALLOWED, _LOSS_ALLOWED = 0.04, 0.02
_ADVICE = "Devices would show it as it is. A teacher's pages are tuned first."


@stage("Comparing with a model trained here alone")
def compare(shared: Model, log: Log, is_test: Flags, final: Model | None = None) -> dict[str, Any]:
    """Score `shared`, and the chance of the `final` model, if that is the one for devices."""
    train, test = log.select(~is_test), log.select(is_test)
    trained, tested = (len(part.answered().learners) for part in (train, test))
    facts = {"held_out_learners": tested}
    if min(trained, tested) < _LEAST_LEARNERS:
        return {**facts, "verdict": "There are too few learners to tell whether joining helped."}
    alone = fit_log(train, curriculum_for(train), choose_architecture(has_rests(train)), seed=0)
    models = {"alone": alone, "shared": shared, "tuned": tune_log(shared, train, seed=0)}
    chance = {name: chances(model, test) for name, model in models.items()}
    gain = log_loss_gain(test.correct, chance["alone"], chance["tuned"], test.learner)
    if gain.low > 0:
        verdict = "Joining helped: the tuned model forecasts better than one trained here alone."
    elif gain.high < 0:
        verdict = "Joining did not help: a model trained here alone (`ebbtrace fit`) is better."
    else:
        verdict = "These learners show no clear difference between joining and training alone."
    scores = {name: score(test.correct, forecasts) for name, forecasts in chance.items()}
    untuned = log_loss_gain(test.correct, chance["alone"], chance["shared"], test.learner)
    lessons = lessons_of(final or shared, log, is_test)
    is_off, of_chance = _judge_chance(lessons)
    label = "is private" if is_off else "is private and the one to put on devices"
    label = label if shared.privacy.kind == "private" else "has no privacy guarantee"
    how = "better than" if untuned.low > 0 else "worse than" if untuned.high < 0 else "much like"
    return {
        **facts,
        **scores,
        "log_loss_gain": gain._asdict(),
        "verdict": verdict,
        "shared_log_loss_gain": untuned._asdict(),
        "shared_next_lesson": lessons.scores() if lessons else None,
        "before_exporting": f"The shared model, which {label}, "
        f"forecasts these learners {how} a model trained here alone. {of_chance}",
    }


def _judge_chance(lessons: Lessons | None) -> tuple[bool, str]:
    """Say whether the chance is off by more than luck explains, and by enough to matter."""
    if lessons is None:
        return False, (
            "The chance that it would show is untested: "
            "none of them came back to a concept in a later lesson."
        )
    correct, chance, regression, learner, _ = lessons
    shown = f"It would show {chance.mean():.0%} where {correct.mean():.0%} were right next lesson"
    bias, gain = (
        mean_gain(chance - correct, learner),
        log_loss_gain(correct, regression, chance, learner),
    )
    if abs(bias.mean) > _BIAS_ALLOWED:
        fault = f"its chance is too {'high' if bias.mean > 0 else 'low'} here"
        if bias.low > 0 or bias.high < 0:
            return True, f"{shown}: {fault}. {_ADVICE}"
        shown += ", but so few learners could differ that much by luck"
    if gain.mean < -_LOSS_ALLOWED and gain.high < 0:
        fault = "Its chance is clearly worse than a regression on this school's own marks"
        return True, f"{shown}. {fault}. {_ADVICE}"
    return False, f"{shown}."
