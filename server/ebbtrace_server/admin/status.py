"""Where a federation stands, read from its folder."""

import statistics

from ebbtrace.federation.roster import Roster
from ebbtrace.storage.documents import DamagedError
from ebbtrace.storage.locks import is_held
from ebbtrace_server.admin import history
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.training.run_record import WAITING, read_run


def status(folder: FederationFolder) -> dict[str, object]:
    invitation, enrolled = folder.invitation(), folder.settings().enrolled
    running, damage = is_held(folder.path), None
    try:
        run = read_run(folder.run_file)
    except DamagedError as error:
        run, damage = None, str(error)
    online = run.online if run and running else []
    facts = invitation.summary()
    facts["members"] = {
        name: "not enrolled" if name not in enrolled else "online" if name in online else "enrolled"
        for name in invitation.members
    }
    facts["roster_fingerprint"] = Roster(keys=enrolled).fingerprint if enrolled else None
    if damage:
        return {**facts, "state": "damaged", "note": damage}
    next_run = (run.next_run or None) if run and (running or run.next_run != WAITING) else None
    facts["faults"] = (run.faults or None) if run else None
    if run and (outdated := history.out_of_date(folder, run)):
        return {**facts, "state": "out of date", "note": outdated, "next_run": next_run}
    if run is None or run.terms != invitation.terms:
        return {**facts, "state": "not started", "next_run": next_run}
    tally = history.read_tally(folder)
    spent = max(run.spent, tally.spent) if tally.run == run.id else run.spent
    is_finished = run.state == "finished"
    return {
        **facts,
        "state": run.state if running or run.state in ("finished", "failed") else "interrupted",
        "run": run.id,
        "rounds_done": len(run.round_seconds),
        "seconds_a_round": statistics.median(run.round_seconds) if run.round_seconds else None,
        "epsilon_spent": run.terms.privacy(spent).epsilon,
        "model": str(folder.model_file) if is_finished else None,
        "delivered_to": run.delivered or None,
        "note": run.note or None,
        "next_run": next_run,
    }
