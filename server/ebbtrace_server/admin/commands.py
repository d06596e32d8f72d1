"""`ebbtrace server`: the coordinator's commands. Each imports its work only when run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ebbtrace.choices import DEFAULT_DELTA, DEFAULT_EPSILON, LEAST_DEVICES
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_json
from ebbtrace.errors import InputError
from ebbtrace.progress import logger

app = typer.Typer()
server = typer.Typer(no_args_is_help=True, epilog="Example: ebbtrace server status district")
app.add_typer(server, name="server", help="Coordinate a real federation.")

Folder = Annotated[Path, Argument(help="The federation's folder.")]
Pem = Annotated[
    Path | None, Option(metavar="PEM", help="Give all three PEM files to use your own.")
]
OwnPem = Annotated[Path | None, Option(metavar="PEM", help="Give both if you use your own.")]


@server.command(
    epilog="Example: ebbtrace server create district --curriculum maths.csv "
    "--address kt.example.org:8443 --school North --school South --school East"
)
def create(
    folder: Folder,
    curriculum: Annotated[
        Path,
        Option(metavar="FILE", help="A table of concepts, or a model from `new`. It is public."),
    ],
    address: Annotated[str, Option(metavar="HOST:PORT", help="Where schools reach this machine.")],
    school: Annotated[
        list[str] | None, Option(metavar="NAME", help="A member with a log. Name three or more.")
    ] = None,
    gateway: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A member with devices, alone or among the three."),
    ] = None,
    epsilon: Annotated[float, Option(help="The run's privacy budget.")] = DEFAULT_EPSILON,
    delta: Annotated[float, Option(help="The budget's δ.")] = DEFAULT_DELTA,
    no_noise: Annotated[
        bool, Option("--no-noise", help="Mask only. Each school must allow this.")
    ] = False,
    rounds: arg.Rounds = None,
    quorum: Annotated[int | None, Option(min=1, help="[default: 80%, and at least 3]")] = None,
    colluders: Annotated[int, Option(min=0, help="Schools whose noise is not relied on.")] = 1,
    certificate: Pem = None,
    key: Pem = None,
    authority: Pem = None,
    force: Annotated[
        bool, Option("--force", help="Give an existing federation these terms.")
    ] = False,
    as_json: arg.Json = False,
) -> None:
    """Make a federation and its invitation."""
    from ebbtrace.federation.accounting import Budget
    from ebbtrace.storage.documents import explaining
    from ebbtrace_server.admin.course import curriculum_at
    from ebbtrace_server.admin.folder import FederationFolder, OwnCertificate

    own = OwnCertificate(certificate, key, authority) if certificate and key and authority else None
    if own is None and (certificate or key or authority):
        raise InputError("--certificate, --key and --authority go together.")
    with explaining("This budget does not work"):
        budget = None if no_noise else Budget(epsilon=epsilon, delta=delta)
    federation = FederationFolder(folder)
    gateways = [name.strip() for name in gateway or ()]
    members = [*(name.strip() for name in school or ()), *gateways]
    if not members:
        raise InputError("Name the members, with --school three times or more, or with --gateway.")
    names, doubts = curriculum_at(curriculum, members)
    invitation = federation.create(
        names,
        address,
        members,
        budget,
        rounds=rounds,
        quorum=quorum,
        colluders=colluders,
        gateways=gateways,
        own=own,
        force=force,
    )
    for doubt in doubts:
        logger.warning("%s", doubt)
    show_facts(
        {**invitation.summary(), "send_to_schools": str(federation.invitation_file)}, as_json
    )


@server.command(epilog="Example: ebbtrace server enrol district North-request.json")
def enrol(
    folder: Folder,
    requests: Annotated[list[Path], Argument(help="The request that each school sent.")],
    as_json: arg.Json = False,
) -> None:
    """Let schools in. Check each fingerprint with its school."""
    from ebbtrace.federation.invitation import Request, fingerprint
    from ebbtrace.federation.roster import Roster
    from ebbtrace_server.admin.folder import FederationFolder

    read = [Request.read(path) for path in requests]
    federation = FederationFolder(folder)
    federation.enrol(read)
    roster, members = Roster(keys=federation.settings().enrolled), federation.invitation().members
    if absent := [name for name in members if name not in roster.keys]:
        logger.info("Still to enrol, before the first run: %s.", ", ".join(absent))
    else:
        logger.info("Every member is enrolled. The roster's fingerprint is %s.", roster.fingerprint)
    show_facts({request.school: fingerprint(request.public_key) for request in read}, as_json)


@server.command(epilog="Example: ebbtrace server revoke district North")
def revoke(
    folder: Folder,
    school: Annotated[str, Argument(help="Its name.")],
    as_json: arg.Json = False,
) -> None:
    """Shut a school out, even during a run."""
    from ebbtrace_server.admin.folder import FederationFolder

    FederationFolder(folder).revoke(school)
    show_facts({"revoked": school}, as_json)


@server.command(epilog="Example: ebbtrace server run district")
def run(
    folder: Folder,
    new: Annotated[
        bool, Option("--new", help="If the last run is finished and sent, start another.")
    ] = False,
    afresh: Annotated[
        bool, Option("--afresh", help="With --new: start from nothing, not from the last model.")
    ] = False,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="[default: the invitation's port]")
    ] = None,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for a quorum.")] = 86_400,
    grace: Annotated[
        float, Option(min=0, help="Seconds to wait for the rest, at the start and the end.")
    ] = 120,
    timeout: Annotated[float, Option(min=1, help="Seconds for a school to answer.")] = 600,
    round_hours: Annotated[
        float, Option(min=0.0001, max=8760, help="How long a round stays open to devices.")
    ] = 24,
    least_devices: Annotated[
        int, Option(min=1, help="Without schools, wait until so many take part.")
    ] = LEAST_DEVICES,
    seed: Annotated[int, Option(min=0, help="For the starting model; never the noise.")] = 0,
    as_json: arg.Json = False,
) -> None:
    """Train or resume the shared model, and send it to the schools."""
    from ebbtrace_server.admin import service
    from ebbtrace_server.admin.folder import FederationFolder
    from ebbtrace_server.network.closing import Closing
    from ebbtrace_server.network.rounds import Patience

    patience = Patience(wait, grace, timeout)
    closing = Closing(3600 * round_hours, least_devices)
    service.run(FederationFolder(folder), listen, new, afresh, seed, patience, closing)
    status(folder, as_json)


@server.command(epilog="Example: ebbtrace server status district")
def status(folder: Folder, as_json: arg.Json = False) -> None:
    """Show the schools, and how far the run is."""
    from ebbtrace_server.admin.folder import FederationFolder
    from ebbtrace_server.admin.recovery import damage
    from ebbtrace_server.admin.status import status

    federation = FederationFolder(folder)
    show_facts(status(federation), as_json)
    for problem in damage(federation):
        logger.warning("%s", problem)


@server.command(epilog="Example: ebbtrace server recover district")
def recover(
    folder: Folder,
    certificate: OwnPem = None,
    key: OwnPem = None,
    as_json: arg.Json = False,
) -> None:
    """Remake a lost key, certificate or federation.json, keeping the terms and the run."""
    from ebbtrace_server.admin import recovery
    from ebbtrace_server.admin.folder import FederationFolder

    own = (certificate, key) if certificate and key else None
    if own is None and (certificate or key):
        raise InputError("--certificate and --key go together.")
    notes = recovery.recover(FederationFolder(folder), own)
    if as_json:
        show_json({"notes": notes})
    else:
        print("\n".join(notes))
