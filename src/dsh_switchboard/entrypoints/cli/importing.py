"""The importing commands."""

import typer

commands = typer.Typer()
