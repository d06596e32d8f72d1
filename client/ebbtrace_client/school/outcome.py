"""Whether joining helped, judged at the school on learners who took no part in the rounds."""

from typing import Any

from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Flags
from ebbtrace.engine.encoding import has_rests
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.progress import stage
from ebbtrace.training.fitting import curriculum_for, fit_log
from ebbtrace.training.metrics import log_loss_gain, score
from ebbtrace_client.school.tuning import tune_log

_LEAST_LEARNERS = 2


@stage("Comparing with a model trained here alone")
def compare(shared: Model, log: Log, is_test: Flags) -> dict[str, Any]:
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
    is_private = shared.privacy.kind == "private"
    label = "is private and the one to put on devices" if is_private else "has no privacy guarantee"
    how = "better than" if untuned.low > 0 else "worse than" if untuned.high < 0 else "much like"
    return {
        **facts,
        **scores,
        "log_loss_gain": gain._asdict(),
        "verdict": verdict,
        "shared_log_loss_gain": untuned._asdict(),
        "before_exporting": f"The shared model, which {label}, "
        f"forecasts these learners {how} a model trained here alone.",
    }
