"""Lists the public surface: each tool, argument, result key, command, setting and reason code.

Each is one line of tests/promises/surface.txt, and a test fails if the source loses one.
"""

import re
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

import dsh_switchboard
from dsh_switchboard import app
from dsh_switchboard.core.settings import Action, Settings
from dsh_switchboard.entrypoints import cli
from dsh_switchboard.entrypoints.commands import COMMANDS
from dsh_switchboard.services.hub.lean_profile import LeanDispatcher
from scripts.reference import receipt_keys

PATH = Path(__file__).parents[1] / "tests" / "promises" / "surface.txt"
RAISED = re.compile(r'(?:[Rr]efusal|OutcomeUnknown)\(\s*"([a-z-]+)"')


def _arguments(path, schema):
    yield from (f"choice {path} {choice}" for choice in schema.get("enum", ()))
    if "items" in schema:
        yield from _arguments(path, schema["items"])
    for name, inner in schema.get("properties", {}).items():
        yield f"argument {path}.{name} {inner['type']}"
        if name not in schema.get("required", ()):
            yield f"optional {path}.{name}"
        yield from _arguments(f"{path}.{name}", inner)


def _tools():
    for feature in app.FEATURES:
        for tool in feature.tools:
            yield f"group {feature.group} {tool.name}"
            yield from (f"tool {tool.name} {role}" for role in tool.roles)
            yield from (f"result {tool.name}.{key}" for key in receipt_keys(tool))
            yield from _arguments(tool.name, tool.schema)


def _lean_tool():
    gateway = LeanDispatcher(()).gateway
    yield from (f"tool {gateway.name} {role}" for role in gateway.roles)
    yield from _arguments(gateway.name, gateway.schema)


def _commands(path, command):
    yield f"command {path}"
    for parameter in command.params:
        yield from (f"command {path} {option}" for option in parameter.opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


def _settings(path, model):
    for name, field in model.model_fields.items():
        yield f"setting {path}{name}"
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from _settings(f"{path}{name}.", inner)


def _reasons():
    for path in Path(dsh_switchboard.__file__).parent.rglob("*"):
        if path.suffix in (".py", ".mjs"):
            found = RAISED.findall(path.read_text(encoding="utf-8"))
            yield from (f"reason {reason}" for reason in found)


def current():
    """Return the lines that describe the source as it is now."""
    return {
        *_tools(),
        *_lean_tool(),
        *_commands("switchboard", typer.main.get_command(cli.build_app())),
        *_settings("", Settings),
        *_reasons(),
        *(f"setting approval.rules.{action}" for action in get_args(Action)),
        *(f"command /{command.name}" for command in COMMANDS),
        *(f"export {name}" for name in dsh_switchboard.__all__),
    }


def promised():
    """Return the lines that have been recorded as promises."""
    return set(PATH.read_text(encoding="utf-8").splitlines())
