"""The mcp commands."""

import typer

commands = typer.Typer()
