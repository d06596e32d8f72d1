"""`ebbtrace school run`: take part in a run, keep its model, tune it, and judge it."""

from typing import Any

from ebbtrace.arrays import Flags
from ebbtrace.choices import ReadOptions
from ebbtrace.errors import InputError, RunError
from ebbtrace.federation.invitation import Invitation, private_pem
from ebbtrace.federation.messages import Plan, Refusal
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import read_for_run
from ebbtrace.logs.summary import check
from ebbtrace.model.file import load_model, save_model
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY
from ebbtrace_client.school import node
from ebbtrace_client.school.folder import Outcome, SchoolFolder
from ebbtrace_client.school.outcome import compare
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper
from ebbtrace_client.school.outgoing.ledger import NEW_PERIOD, Ledger
from ebbtrace_client.school.outgoing.release import School, kept_back, within
from ebbtrace_client.school.tuning import tune

_OUT_OF_STEP = (Refusal.PROTOCOL, Refusal.CURRICULUM, Refusal.TERMS)


def check_log(folder: SchoolFolder, source: TableSource, reading: ReadOptions) -> dict[str, Any]:
    """Report how a run would read the log, without sending anything."""
    log, inside = _read(source, folder.invitation(), reading)
    return {**check(log), "answers_outside_curriculum": int((~inside).sum())}


def take_part(
    folder: SchoolFolder, source: TableSource, reading: ReadOptions, patience: float
) -> dict[str, Any]:
    invitation = folder.invitation()
    with exclusive(folder.path):
        ledger, last = folder.ledger(), folder.outcome()
        log, inside = _read(source, invitation, reading)
        is_test = kept_back(log, private_pem(folder.key()))
        if last and not last.comparison and ledger.entries[-1].kind != NEW_PERIOD:
            logger.info("Finishing run %s. Run again afterwards to join another.", last.run)
            ledger.confirm_ending(last.run)
        else:
            parts = log.select(inside & ~is_test), log.select(inside & is_test)
            school = School(*parts, invitation.curriculum, invitation.terms)
            _join_rounds(folder, invitation, ledger, school, patience)

        shared, run = load_model(folder.shared_file), Outcome.read(folder.outcome_file).run
        if last and last.comparison and last.run == run:
            logger.warning(
                "This is the last run's model again. For another, run again when the coordinator "
                "next starts with --new."
            )
        logger.info("Tuning the shared model, and testing it on held-out learners.")
        tuned, comparison = tune(shared, log), compare(shared, log, is_test)
        for path in (folder.path / "runs" / f"{run}-tuned.ebb", folder.tuned_file):
            save_model(tuned, path)
        Outcome(run=run, comparison=comparison).write(folder.outcome_file, OWNER_ONLY)
    return {
        "run": run,
        "shared_model": str(folder.shared_file),
        "privacy": shared.privacy.model_dump(),
        "tuned_model": str(folder.tuned_file),
        "answers_outside_curriculum": int((~inside).sum()),
        **comparison,
    }


def _read(source: TableSource, invitation: Invitation, reading: ReadOptions) -> tuple[Log, Flags]:
    """Read the log, and mark the answers that are within the curriculum."""
    private = invitation.terms.budget is not None
    log = read_for_run(source, invitation.curriculum.concepts, private, **reading)
    inside = within(log, invitation.curriculum)
    outside = sorted(set(log.concepts) - set(invitation.curriculum.concepts))
    names = ", ".join(map(repr, outside[:20])) + (" and more" if outside[20:] else "")
    if not inside.any():
        raise InputError(
            f"No answer is within the curriculum, which has {invitation.curriculum.concepts[0]!r} "
            f"where the log has {names}. Check --column concept=NAME, or use --concepts."
        )
    if log.time is None:
        logger.warning(
            "No times were read, so nothing is learned of forgetting. See --column time=."
        )
    if outside:
        logger.warning(
            "%d answers stay out of the rounds, as the curriculum lacks %s.", (~inside).sum(), names
        )
    return log, inside


def _join_rounds(
    folder: SchoolFolder, invitation: Invitation, ledger: Ledger, school: School, patience: float
) -> None:
    """Answer the coordinator's rounds, and return once the shared model is on disk."""
    ended, failure = False, None

    def on_ending(plan: Plan, model: Model | None) -> None:
        nonlocal ended, failure
        if model:
            if plan.rounds_done < plan.terms.rounds:
                logger.warning("The budget ran out after round %d.", plan.rounds_done)
            for path in (folder.path / "runs" / f"{plan.run}-shared.ebb", folder.shared_file):
                save_model(model, path)
            Outcome(run=plan.run).write(folder.outcome_file, OWNER_ONLY)
        elif gatekeeper.last_refusal is Refusal.BUDGET:
            failure = (
                "The run failed, and this school has too little privacy budget left for one. "
                f"In a new term, run `ebbtrace school renew {folder.path}`."
            )
        else:
            failure = "The coordinator reports that the run failed. Run again when it resumes."
        ended = True

    def done() -> bool:
        return ended or gatekeeper.last_refusal in _OUT_OF_STEP

    gatekeeper = Gatekeeper(school, ledger, on_ending)
    node.serve(invitation, folder.key(), gatekeeper, ledger, done, patience)
    if gatekeeper.last_refusal in _OUT_OF_STEP:
        raise RunError(
            f"Compared with the coordinator, this school {gatekeeper.last_refusal.describe()}. "
            "Use the same version of ebbtrace, and join with its current invitation and --force."
        )
    if failure:
        raise RunError(failure)
