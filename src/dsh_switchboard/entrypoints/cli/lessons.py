"""The lessons commands."""

import typer

commands = typer.Typer()
