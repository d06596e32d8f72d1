"""A member's part in a run, from its first connection until the shared model is on disk."""

from collections.abc import Callable
from dataclasses import replace

from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import RunError
from ebbtrace.federation.invitation import Invitation
from ebbtrace.federation.messages import Plan, Refusal
from ebbtrace.model.file import save_model
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.storage.outputs import OWNER_ONLY
from ebbtrace_client.school import node
from ebbtrace_client.school.folder import Outcome, SchoolFolder
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper, OnEnding
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.outgoing.trust import Proposal, Trust

_OUT_OF_STEP = (Refusal.PROTOCOL, Refusal.CURRICULUM, Refusal.TERMS)


@keeping_cores()
def join_rounds(
    folder: SchoolFolder,
    invitation: Invitation,
    trust: Trust,
    ledger: Ledger,
    keeper: Callable[[OnEnding], Gatekeeper],
    patience: float,
    consent: Callable[[Proposal], None],
) -> None:
    """Answer the coordinator's rounds, and return once the shared model is on disk."""
    ended, failure, name = False, None, folder.name()
    role = "gateway" if name in invitation.gateways else "school"

    def on_ending(plan: Plan, model: Model | None, judged: Model | None) -> None:
        nonlocal ended, failure
        if model:
            # Whoever is handed this file then need not say which school's quizzes they have.
            model = replace(model, curriculum=model.curriculum.for_school(name))
            if plan.rounds_done < plan.terms.all_rounds:
                logger.warning("The budget ran out after round %d.", plan.rounds_done)
            if judged:
                judged = replace(judged, curriculum=judged.curriculum.for_school(name))
                save_model(judged, folder.path / "runs" / f"{plan.run}-judged.ebb")
            for path in (folder.path / "runs" / f"{plan.run}-shared.ebb", folder.shared_file):
                save_model(model, path)
            Outcome(run=plan.run).write(folder.outcome_file, OWNER_ONLY)
        elif gatekeeper.lacks_budget or plan.spent == 1:
            failure = (
                f"The run failed, and this {role} has too little privacy budget left for one. "
                f"In a new term, run `ebbtrace {role} renew {folder.path}`."
            )
        else:
            failure = "The coordinator reports that the run failed. Run again when it resumes."
        ended = True

    def refusal() -> Refusal | None:
        return gatekeeper.last_refusal.refusal if gatekeeper.last_refusal else None

    def done() -> bool:
        return ended or refusal() in (*_OUT_OF_STEP, Refusal.ROSTER)

    gatekeeper = keeper(on_ending)
    node.serve(invitation, folder.key(), gatekeeper, ledger, done, patience)
    while trust.proposal:
        consent(trust.proposal)
        trust.pin(trust.proposal.roster)
        gatekeeper.last_refusal = None
        node.serve(invitation, folder.key(), gatekeeper, ledger, done, patience)
    if refusal() is Refusal.ROSTER:
        raise RunError(f"This {role} stopped, as {gatekeeper.last_refusal}.")
    if refusal() in _OUT_OF_STEP:
        raise RunError(
            f"Compared with the coordinator, {gatekeeper.last_refusal}. "
            "Use the same version of ebbtrace, and join with its current invitation and --force."
        )
    if failure:
        raise RunError(failure)
