"""The db commands."""

import typer

commands = typer.Typer()
