"""The commands that export a model to devices, and try it in a browser."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import ebbtrace
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_facts, show_written
from ebbtrace.progress import stage
from ebbtrace_client.device.folder import check_folder

app = typer.Typer()

GatewayFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A gateway.json, to let devices train the model."),
]
InvitationFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="With --gateway: invitation.json, from the coordinator."),
]


@app.command(epilog="Example: ebbtrace export shared.ebb --out bundle")
def export(
    model: arg.ModelFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    gateway: GatewayFile = None,
    invitation: InvitationFile = None,
    force: arg.Force = False,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Write a bundle that runs a model on a laptop or in a browser."""
    check_folder(out, force)
    facts = ebbtrace.export(model, out, gateway=gateway, invitation=invitation, force=force)
    if not as_json:
        show_facts(facts)
    show_written(out, as_json, **facts)


@app.command(epilog="Example: ebbtrace demo course.csv")
def demo(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[CURRICULUM or MODEL]",
            help="A table of questions, or a .ebb file. [default: a short course on fractions]",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    gateway: GatewayFile = None,
    invitation: InvitationFile = None,
) -> None:
    """Try a course as a tutor in your browser."""
    from ebbtrace_client.device.demo import prepared

    demo = prepared(source, port, gateway, invitation)
    with demo as server, stage(None), suppress(KeyboardInterrupt):
        print(f"Open {server.address} in a browser. Ctrl-C stops the server.", flush=True)
        server.serve_forever()
