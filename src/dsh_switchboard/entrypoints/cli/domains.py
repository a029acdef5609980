"""The domains commands."""

import typer

commands = typer.Typer()
