"""`ebbtrace school run`: take part in a run, keep its model, tune it, and judge it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags
from ebbtrace.choices import ReadOptions
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.federation.invitation import Invitation, public_pem
from ebbtrace.logs.log import Log
from ebbtrace.logs.matching import spelt_as
from ebbtrace.logs.reader import read_for_run
from ebbtrace.logs.sources import Sources
from ebbtrace.logs.split import without_split
from ebbtrace.logs.summary import check
from ebbtrace.logs.topics import Topics
from ebbtrace.model.file import load_model, save_model
from ebbtrace.progress import logger
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY
from ebbtrace_client.school.folder import Outcome, SchoolFolder
from ebbtrace_client.school.outcome import compare
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper
from ebbtrace_client.school.outgoing.ledger import NEW_PERIOD
from ebbtrace_client.school.outgoing.release import School, within
from ebbtrace_client.school.outgoing.trust import Proposal, Trust
from ebbtrace_client.school.rounds import join_rounds
from ebbtrace_client.school.tuning import tune


def check_log(folder: SchoolFolder, source: Sources, reading: ReadOptions) -> dict[str, Any]:
    """Report how a run would read the log, without sending anything."""
    invitation = folder.invitation()
    log, inside = _read(source, invitation, folder.name(), reading)
    # The appended False is what NO_ITEM, being −1, selects.
    unlisted = np.append(~pd.Index(log.items).isin(invitation.curriculum.items), False)
    return {
        **check(log),
        "answers_outside_curriculum": int((~inside).sum()),
        "answers_on_unlisted_items": int(unlisted[log.item].sum()),
    }


@keeping_cores()
def take_part(
    folder: SchoolFolder,
    source: Sources,
    reading: ReadOptions,
    patience: float,
    roster: str | None,
    consent: Callable[[Proposal], None],
) -> dict[str, Any]:
    """Take part in a run. With the fingerprint of a `roster`, accept that one and no other.

    Without one, `consent` is shown any roster that is not pinned, and raises unless it is agreed.
    """
    invitation = folder.invitation()
    with exclusive(folder.path):
        own_key = public_pem(folder.key().public_key())
        trust = Trust(folder.roster_file, invitation.members, own_key, roster)
        ledger, last = folder.ledger(), folder.outcome()
        log, inside = _read(source, invitation, folder.name(), reading)
        lot = folder.lot()
        draw = lot.draw(log)
        is_test = draw.kept_back
        if last and not last.comparison and ledger.entries[-1].kind != NEW_PERIOD:
            logger.info("Finishing run %s. Run again afterwards to join another.", last.run)
            ledger.confirm_ending(last.run)
        else:
            lot.hold(draw, folder.lot_file, ledger.relies_on(lot.name))
            parts = log.select(inside & ~is_test), log.select(inside & is_test)
            school = School(*parts, invitation.curriculum, invitation.terms, lot=lot.name)
            keeper = partial(Gatekeeper, school, folder.key(), trust, ledger)
            join_rounds(folder, invitation, trust, ledger, keeper, patience, consent)

        shared, run = load_model(folder.shared_file), Outcome.read(folder.outcome_file).run
        if last and last.comparison and last.run == run:
            logger.warning(
                "This is the last run's model again. For another, run again when the coordinator "
                "next starts with --new."
            )
        logger.info("Tuning the shared model, and testing it on held-out learners.")
        # The kept-back learners are a fair test only of a model that has not seen them.
        judged = folder.path / "runs" / f"{run}-judged.ebb"
        unseen = load_model(judged) if judged.exists() else shared
        comparison = compare(unseen, log, is_test, final=shared)
        tuned = tune(shared, without_split(log))
        for path in (folder.path / "runs" / f"{run}-tuned.ebb", folder.tuned_file):
            save_model(tuned, path)
        Outcome(run=run, comparison=comparison).write(folder.outcome_file, OWNER_ONLY)
    return {
        "run": run,
        "roster_fingerprint": trust.fingerprint,
        "shared_model": str(folder.shared_file),
        "privacy": shared.privacy.model_dump(),
        "tuned_model": str(folder.tuned_file),
        "answers_outside_curriculum": int((~inside).sum()),
        **comparison,
    }


def _read(
    source: Sources, invitation: Invitation, school: str, reading: ReadOptions
) -> tuple[Log, Flags]:
    """Read the log, and mark the answers that are within the curriculum."""
    private = invitation.terms.budget is not None
    curriculum, table = invitation.curriculum.for_school(school), reading.get("concepts")
    if table is not None:
        topics = table if isinstance(table, Topics) else Topics.read(table, curriculum.concepts)
        if topics.schools or curriculum.placements:
            behind = Topics.placing(curriculum.placements).at(school)
            reading = reading | {"concepts": topics.at(school).before(behind)}
    log = spelt_as(read_for_run(source, curriculum.concepts, private, **reading), curriculum)
    inside = within(log, curriculum)
    outside = sorted(set(log.concepts) - set(curriculum.concepts))
    names = ", ".join(map(repr, outside[:20])) + (" and more" if outside[20:] else "")
    if not inside.any():
        fix = "Check --column concept=NAME, or use --concepts."
        if invitation.curriculum.placements and any(log.quizzes):
            fix = f"Ask the coordinator to add {school}'s draft, with `curriculum --extend`."
        raise InputError(
            f"No answer is within the curriculum, which has {curriculum.concepts[0]!r} "
            f"where the log has {names}. {fix}"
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
