"""`switchboard demo`: the command that plays the run in `entrypoints.demo`."""

import signal
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Stay up afterwards, to explore in a browser.")
    ] = False,
) -> None:
    """Watch a run on a small repository. Needs no key and no network."""
    from dsh_switchboard.entrypoints.demo import show

    # SIGTERM is treated like Ctrl-C, so that the demo's run or dsh is stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    show.run(serve)
