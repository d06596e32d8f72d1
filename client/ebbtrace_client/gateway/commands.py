"""Commands that run where learners' devices report."""

import csv
import io
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_written
from ebbtrace.errors import InputError
from ebbtrace.progress import logger
from ebbtrace.storage.outputs import OWNER_ONLY, check_target, inert, write_bytes
from ebbtrace_client.school import commands as school

app = typer.Typer()
gateway = typer.Typer(no_args_is_help=True, epilog="Example: ebbtrace gateway status app")
app.add_typer(gateway, name="gateway", help="Let learners' devices take part in a federation.")

Folder = Annotated[Path, Argument(help="This gateway's folder.")]
Names = Annotated[
    list[str] | None, Argument(help="Learners, each by a name or id that never changes.")
]
ClassList = Annotated[
    Path | None, Option("--list", metavar="CSV", help="A class list, with a row for each learner.")
]
Column = Annotated[
    str | None, Option(metavar="HEADING", help="The list's column. [default: its one id or name]")
]


@gateway.command(
    epilog="Example: ebbtrace gateway join app invitation.json --name app "
    "--url https://kt.example.org:8444"
)
def join(
    folder: Folder,
    invitation: school.InvitationFile,
    name: Annotated[str, Option(help="This gateway's name in the invitation.")],
    url: Annotated[
        str | None, Option(metavar="https://HOST:PORT", help="Where devices reach this machine.")
    ] = None,
    certificate: Annotated[
        Path | None, Option(help="Your own chain, in PEM. [default: a self-signed one]")
    ] = None,
    key: Annotated[Path | None, Option(help="That certificate's private key.")] = None,
    authority: Annotated[
        Path | None, Option(help="The certificate that signed it, unless that is a public one.")
    ] = None,
    epsilon: school.Epsilon = None,
    delta: school.Delta = None,
    least_quorum: school.LeastQuorum = None,
    least_colluders: school.LeastColluders = None,
    force: Annotated[
        bool, Option("--force", help="Join again, keeping the key, ledger and tickets.")
    ] = False,
    as_json: arg.Json = False,
) -> None:
    """Accept an invitation, and make this gateway's keys and gateway.json."""
    from ebbtrace.federation.invitation import fingerprint
    from ebbtrace_client.gateway.folder import GatewayFolder

    home, accepted = GatewayFolder(folder), school.read_invitation(invitation)
    policy = home.policy_with(
        epsilon=epsilon, delta=delta, least_quorum=least_quorum, least_colluders=least_colluders
    )
    own = {"certificate": certificate, "key": key, "authority": authority}
    request = home.set_up(accepted, name, policy, url, force=force, **own)
    facts = {
        "key_fingerprint": fingerprint(request.public_key),
        "send_back": str(home.named_request_file(name)),
        **home.listening().summary(),
        "ship_with_the_app": str(home.app_file),
    }
    show_facts({**accepted.summary(), **facts}, as_json)


@gateway.command(epilog="Example: ebbtrace gateway run app")
def run(
    context: typer.Context,
    folder: Folder,
    once: Annotated[bool, Option("--once", help="Stop when a run has ended.")] = False,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="[default: the port of the gateway's URL]")
    ] = None,
    wait: Annotated[
        float, Option(min=0, help="With --once: seconds to wait for the coordinator.")
    ] = 86_400,
    roster: school.RosterOption = None,
    as_json: arg.Json = False,
) -> None:
    """Serve devices, and take part in each run with their reports."""
    from ebbtrace_client.gateway import service
    from ebbtrace_client.gateway.folder import GatewayFolder
    from ebbtrace_client.school.consent import require_consent

    consent, patience = partial(require_consent, context.obj), wait if once else float("inf")
    show_facts(service.run(GatewayFolder(folder), listen, once, patience, roster, consent), as_json)


@gateway.command(epilog="Example: ebbtrace gateway ticket app --list class.csv --out tickets.csv")
def ticket(
    folder: Folder,
    names: Names = None,
    class_list: ClassList = None,
    column: Column = None,
    replace: Annotated[
        bool, Option("--replace", help="Give a new ticket to those who have one, and revoke that.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="CSV", help="The file to write. [default: print them]")
    ] = None,
    force: arg.Force = False,
    as_json: arg.Json = False,
) -> None:
    """Give a ticket to each of these learners who has none. It is shown only this once."""
    from ebbtrace_client.gateway.tickets import issue_tickets

    learners = _learners(names, class_list, column)
    if out:
        check_target(out, force)
    tickets = issue_tickets(folder, learners, replace=replace)
    if (kept := len(learners) - len(tickets)) and not tickets:
        raise InputError("Each of these has a ticket. To give new ones instead, add --replace.")
    if kept:
        logger.info("Left out %d who have a ticket, which stays good. See --replace.", kept)
    if out:
        write_bytes(out, _csv("ticket", tickets).encode("utf-8-sig"), OWNER_ONLY)
        show_written(out, as_json, issued=len(tickets))
    elif as_json:
        show_json({"tickets": tickets})
    else:
        sys.stdout.write(_csv("ticket", tickets))


@gateway.command(epilog="Example: ebbtrace gateway revoke app s1042")
def revoke(
    folder: Folder,
    names: Names = None,
    class_list: ClassList = None,
    column: Column = None,
    as_json: arg.Json = False,
) -> None:
    """Revoke these learners' tickets, at once."""
    from ebbtrace_client.gateway.tickets import revoke_tickets

    learners = _learners(names, class_list, column)
    revoked = revoke_tickets(folder, learners)
    if not revoked:
        raise InputError("None of these has a ticket. Spell each name as it was for `ticket`.")
    if as_json:
        show_json({"revoked": revoked})
    else:
        done = dict.fromkeys(learners, "had no ticket") | dict.fromkeys(revoked, "revoked")
        sys.stdout.write(_csv("result", done))


def _learners(names: list[str] | None, class_list: Path | None, column: str | None) -> list[str]:
    learners = list(names or ())
    for name in learners:
        if Path(name).suffix.lower() in (".csv", ".xlsx") and Path(name).is_file():
            raise InputError(f"{name} is a file. To read the learners in it, use --list {name}")
    if class_list:
        from ebbtrace_client.gateway.class_list import names_in

        learners += names_in(class_list, column)
    if not learners:
        raise InputError("Name some learners, or give a class list with --list.")
    return list(dict.fromkeys(learners))


def _csv(heading: str, values: dict[str, str]) -> str:
    rows = [("learner", heading), *((inert(name), value) for name, value in values.items())]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


@gateway.command(epilog="Example: ebbtrace gateway status app")
def status(folder: Folder, as_json: arg.Json = False) -> None:
    """Check the folder, and show the tickets, the open round and the newest model."""
    from ebbtrace_client.gateway.folder import GatewayFolder

    show_facts(GatewayFolder(folder).status(), as_json)


@gateway.command(epilog="Example: ebbtrace gateway ledger app")
def ledger(folder: Folder, as_json: arg.Json = False) -> None:
    """Show every message that went to the coordinator, and the privacy spent."""
    from ebbtrace_client.gateway.folder import GatewayFolder

    home = GatewayFolder(folder)
    school.show_ledger(home.ledger(), as_json, **home.learners_total())


@gateway.command(epilog="Example: ebbtrace gateway renew app")
def renew(
    folder: Folder,
    force: Annotated[bool, Option("--force", help="Give up a run that has not ended.")] = False,
    as_json: arg.Json = False,
) -> None:
    """Begin a new period, such as a term, with a whole budget for each learner."""
    from ebbtrace_client.gateway.folder import GatewayFolder

    home = GatewayFolder(folder)
    home.renew(force)
    show_facts({**home.ledger().totals(), **home.learners_total()}, as_json)


@gateway.command(epilog="Example: ebbtrace gateway recover app")
def recover(
    folder: Folder,
    force: Annotated[
        bool, Option("--force", help="Though nothing looks lost, as when all was restored.")
    ] = False,
    as_json: arg.Json = False,
) -> None:
    """Carry on after a lost store or ledger, counting this period's budget as spent."""
    from ebbtrace_client.gateway.folder import GatewayFolder

    home = GatewayFolder(folder)
    home.recover(force)
    show_facts(home.status(), as_json)
