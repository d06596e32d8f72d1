"""Where a federation stands, read from its folder."""

import statistics

from ebbtrace.locks import is_held
from ebbtrace_server.folder import FederationFolder
from ebbtrace_server.run_record import read_run


def status(folder: FederationFolder) -> dict[str, object]:
    invitation, enrolled = folder.invitation(), folder.settings().enrolled
    run, running = read_run(folder.run_file), is_held(folder.path)
    online = run.online if run and running else []
    facts = invitation.summary()
    facts["members"] = {
        name: "not enrolled" if name not in enrolled else "online" if name in online else "enrolled"
        for name in invitation.members
    }
    if run is None or run.terms != invitation.terms:
        return {**facts, "state": "not started"}
    return {
        **facts,
        "state": run.state if running or run.state in ("finished", "failed") else "interrupted",
        "run": run.id,
        "rounds_done": len(run.round_seconds),
        "seconds_a_round": statistics.median(run.round_seconds) if run.round_seconds else None,
        "epsilon_spent": run.terms.privacy(run.releases).epsilon,
        "model": str(folder.model_file) if run.state == "finished" else None,
        "note": run.note or None,
    }
