"""The status commands."""

import typer

commands = typer.Typer()
