"""Commands that run where a school's log is."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import ReadOptions
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json, show_table, show_written
from ebbtrace.storage.outputs import check_target

if TYPE_CHECKING:
    from ebbtrace.federation.invitation import Invitation
    from ebbtrace_client.school.outgoing.ledger import Ledger

app = typer.Typer()
school = typer.Typer(no_args_is_help=True, epilog="Example: ebbtrace school ledger north")
app.add_typer(school, name="school", help="Take part in a real federation.")

Folder = Annotated[Path, Argument(help="This school's folder.")]
InvitationFile = Annotated[Path, Argument(help="The file from the coordinator.")]
Epsilon = Annotated[float | None, Option(help="Budget for a period. [default: 4]")]
Delta = Annotated[float | None, Option(help="The budget's δ. [default: 1e-6]")]
LeastQuorum = Annotated[int | None, Option(help="[default: 80% of the members]")]
LeastColluders = Annotated[int | None, Option(help="[default: 1]")]
RosterOption = Annotated[
    str | None,
    Option(
        metavar="FINGERPRINT",
        help="Agree to this roster and no other. [default: the one agreed before, or ask]",
    ),
]


@app.command(epilog="Example: ebbtrace tune shared.ebb our-answers.csv --out ours.ebb")
@arg.with_reading
def tune(
    model: arg.ModelFile,
    log: arg.LogFile,
    out: arg.ModelOut,
    reading: ReadOptions,
    seed: arg.Seed = 0,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Fine-tune a shared model on a school's own log."""
    check_target(out, force)
    tuned = ebbtrace.tune(model, log, seed=seed, **reading)
    ebbtrace.save_model(tuned, out)
    show_written(out, as_json, privacy=tuned.privacy.model_dump())


@school.command(epilog="Example: ebbtrace school join north invitation.json --name North")
def join(
    folder: Folder,
    invitation: InvitationFile,
    name: Annotated[str, Option(help="This school's name in the invitation.")],
    epsilon: Epsilon = None,
    delta: Delta = None,
    least_quorum: LeastQuorum = None,
    least_colluders: LeastColluders = None,
    no_noise: Annotated[
        bool | None,
        Option("--allow-no-noise/--require-noise", help="[default: require noise]"),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Replace the invitation, keeping the key and ledger.")
    ] = False,
    as_json: arg.Json = False,
) -> None:
    """Accept an invitation, and make this school's key."""
    from ebbtrace.federation.invitation import fingerprint
    from ebbtrace_client.school.folder import SchoolFolder

    home, accepted = SchoolFolder(folder), read_invitation(invitation)
    policy = home.policy_with(
        epsilon=epsilon,
        delta=delta,
        least_quorum=least_quorum,
        least_colluders=least_colluders,
        allow_no_noise=no_noise,
    )
    request = home.join(accepted, name, policy, force)
    send_back = str(home.named_request_file(name))
    own = {"key_fingerprint": fingerprint(request.public_key), "send_back": send_back}
    show_facts({**accepted.summary(), **own}, as_json)


def read_invitation(path: Path) -> "Invitation":
    from ebbtrace.federation.invitation import Invitation
    from ebbtrace.storage.documents import DamagedError

    try:
        return Invitation.read(path)
    except DamagedError as error:
        raise DamagedError(f"{error} Ask the coordinator for its invitation.json.") from error


@school.command(epilog="Example: ebbtrace school check north answers.csv")
@arg.with_reading
def check(
    folder: Folder, log: arg.LogFile, reading: ReadOptions, as_json: arg.Json = False
) -> None:
    """Say how a run would read a log, without connecting."""
    from ebbtrace_client.school.folder import SchoolFolder
    from ebbtrace_client.school.participation import check_log

    home = SchoolFolder(folder)
    facts = check_log(home, log, reading)
    home.key()
    show_facts(facts, as_json)


@school.command(epilog="Example: ebbtrace school run north answers.csv")
@arg.with_reading
def run(
    context: typer.Context,
    folder: Folder,
    log: arg.LogFile,
    reading: ReadOptions,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for the coordinator.")] = 86_400,
    roster: RosterOption = None,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Take part in a run, then tune its model and see whether it helped."""
    from ebbtrace_client.school.consent import require_consent
    from ebbtrace_client.school.folder import SchoolFolder
    from ebbtrace_client.school.participation import take_part

    consent = partial(require_consent, context.obj)
    outcome = take_part(SchoolFolder(folder), log, reading, wait, roster, consent)
    if not as_json and "log_loss_gain" in outcome:
        rows = {name: outcome.pop(name) for name in ("alone", "shared", "tuned")}
        show_table(
            ("Model", "AUC", "Log loss"), ((n, s["auc"], s["log_loss"]) for n, s in rows.items())
        )
    show_facts(outcome, as_json)


@school.command(epilog="Example: ebbtrace school ledger north")
def ledger(folder: Folder, as_json: arg.Json = False) -> None:
    """Show every message that left this school, and the privacy spent."""
    from ebbtrace_client.school.folder import SchoolFolder

    show_ledger(SchoolFolder(folder).ledger(), as_json)


def show_ledger(book: "Ledger", as_json: bool, **more: object) -> None:
    totals = book.totals() | more
    if as_json:
        show_json({**totals, "entries": [e.model_dump(mode="json") for e in book.entries]})
        return
    show_table(
        ("Time (UTC)", "Round", "Message", "Bytes", "Epsilon so far"),
        (
            (f"{e.time:%Y-%m-%d %H:%M:%S}", e.round, e.kind, e.bytes or None, _spent(e.epsilon))
            for e in book.entries
        ),
    )
    show_facts({name: _spent(value) for name, value in totals.items()})


def _spent(epsilon: object) -> object:
    return "unbounded" if epsilon is None else epsilon


@school.command(epilog="Example: ebbtrace school renew north")
def renew(folder: Folder, as_json: arg.Json = False) -> None:
    """Begin a new period, such as a term, with a whole budget."""
    from ebbtrace.storage.locks import exclusive
    from ebbtrace_client.school.folder import SchoolFolder
    from ebbtrace_client.school.outgoing.ledger import NEW_PERIOD

    home = SchoolFolder(folder)
    home.policy()
    with exclusive(folder):
        book = home.ledger()
        book.record(NEW_PERIOD)
    show_facts(book.totals(), as_json)


@school.command(epilog="Example: ebbtrace school recover north")
def recover(folder: Folder, as_json: arg.Json = False) -> None:
    """Replace a lost or damaged ledger, counting this period's budget as spent."""
    from ebbtrace_client.school.folder import SchoolFolder

    home = SchoolFolder(folder)
    copy = home.recover_ledger()
    show_facts({**home.ledger().totals(), "damaged_ledger": copy and str(copy)}, as_json)
