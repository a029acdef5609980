"""The approvals commands."""

import typer

commands = typer.Typer()
