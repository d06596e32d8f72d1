"""Asking a school's operator to agree to a roster. The school is signed out meanwhile."""

import sys
from collections.abc import Sequence

from ebbtrace.errors import InputError, RunError, command_line
from ebbtrace_client.school.outgoing.trust import Proposal


def require_consent(arguments: Sequence[str], proposal: Proposal) -> None:
    """Return only if the operator agrees. `arguments` are those that `ebbtrace` was run with."""
    roster = proposal.roster
    facts = (
        f"The coordinator's roster {proposal.news}. It lists {', '.join(roster.names)}, and its "
        f"fingerprint is {roster.fingerprint}. Nothing made from learners has been sent under it. "
        "Ask the other schools, and not the coordinator, which fingerprint they see."
    )
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        # Standard output may be kept for --json.
        print(f"{facts}\nDo they all see this one? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
        facts = "The roster was not agreed to."
    end = arguments.index("--") if "--" in arguments else len(arguments)
    again = command_line(*arguments[:end], "--roster", roster.fingerprint, *arguments[end:])
    # A missing option is a mistake, after which a service manager does not restart the school.
    stop = RunError if proposal.changed else InputError
    raise stop(f"{facts} If they all see the same, agree by running:\n{again}")
