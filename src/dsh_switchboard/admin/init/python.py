"""Proposes the commands for a Python project, with uv, Poetry or pip."""

import re
import shlex
import sys
import tomllib
from itertools import islice
from pathlib import Path
from typing import Any

from dsh_switchboard.admin.init.proposal import Proposal, table_at, text_of
from dsh_switchboard.core.language import _

_PYTHON = ".venv/Scripts/python" if sys.platform == "win32" else ".venv/bin/python"
_SYSTEM_PYTHON = "python" if sys.platform == "win32" else "python3"
_PIP_INSTALL = f"{_PYTHON} -m pip install"
# These are the usual names of the extras and groups that hold a project's tools.
_TOOL_GROUPS = ("dev", "test", "tests", "testing", "lint", "typing")
_REQUIREMENTS = (
    "requirements.txt",
    *(f"requirements{joint}{name}.txt" for joint in "-_/" for name in ("dev", "test")),
    *(f"{name}-requirements.txt" for name in ("dev", "test")),
)
_TEST_FILES_READ = 50


def propose(folder: Path) -> Proposal | None:
    requirements = [name for name in _REQUIREMENTS if (folder / name).is_file()]
    has_manifest = any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))
    if not (requirements or has_manifest or _test_files(folder)):
        return None
    try:
        pyproject = tomllib.loads(text_of(folder / "pyproject.toml"))
    except (ValueError, RecursionError):
        pyproject = {}
    checks = [*_tests(folder, requirements), *_linters(folder, pyproject)]
    tools = [each.split()[0] for each in checks if not each.startswith("unittest")]
    # The hook may call a pre-commit in the checkout's own environment, which no copy can see.
    if "pre_commit" in text_of(folder / ".git" / "hooks" / "pre-commit"):
        tools.append("pre-commit")
    configured = table_at(pyproject, "tool")
    has_poetry_lock = (folder / "poetry.lock").is_file()
    if (folder / "uv.lock").is_file() or ("uv" in configured and not has_poetry_lock):
        manager, setup = "uv", _with_uv(folder, pyproject, tools)
    elif has_poetry_lock or "poetry" in configured:
        manager, setup = "Poetry", _with_poetry(folder, pyproject, tools)
    else:
        manager, setup = "pip", _with_pip(folder, pyproject, requirements, tools)
    return Proposal(
        _("Python with {manager}", manager=manager),
        setup,
        [f"{_PYTHON} -m {each}" for each in checks],
    )


def _test_files(folder: Path) -> list[Path]:
    patterns = ("tests/**/test*.py", "test/**/test*.py", "tests/**/*_test.py", "test_*.py")
    return list(islice((path for each in patterns for path in folder.glob(each)), _TEST_FILES_READ))


def _tests(folder: Path, requirements: list[str]) -> list[str]:
    settings = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", *requirements)
    names_pytest = any("pytest" in text_of(folder / name) for name in settings)
    if names_pytest or any((folder / name).is_file() for name in ("pytest.ini", "conftest.py")):
        return ["pytest -q"]
    files = _test_files(folder)
    if not files:
        return []
    # unittest would pass over a test that is a plain function, or that lies in a deeper folder.
    start = files[0].parent
    suits_unittest = folder in (start, start.parent) and all(
        each.parent == start and each.name.startswith("test") and _is_unittest(text_of(each))
        for each in files
    )
    if not suits_unittest:
        return ["pytest -q"]
    is_found_from_the_top = start == folder or (start / "__init__.py").is_file()
    return ["unittest" if is_found_from_the_top else f"unittest discover -s {start.name}"]


def _is_unittest(source: str) -> bool:
    return "TestCase" in source and "pytest" not in source and "\ndef test" not in source


def _linters(folder: Path, pyproject: dict[str, Any]) -> list[str]:
    configured = table_at(pyproject, "tool")
    found = []
    if "ruff" in configured or any((folder / f"{dot}ruff.toml").is_file() for dot in ("", ".")):
        found.append(shlex.join(["ruff", "check", *_linted_paths(folder)]))
    ini = "\n".join(text_of(folder / name) for name in ("mypy.ini", ".mypy.ini", "setup.cfg"))
    if "mypy" in configured or "[mypy]" in ini:
        in_ini = re.search(r"^\[mypy\][^\[]*?^(files|packages|modules) *=", ini, re.MULTILINE)
        names_files = in_ini or table_at(configured, "mypy").keys() & {
            "files",
            "packages",
            "modules",
        }
        found.append("mypy" if names_files else "mypy .")
    return found


def _linted_paths(folder: Path) -> list[str]:
    """Return the paths that the project's own scripts give Ruff, since the others may not pass."""
    scripts = (folder / "Makefile", folder / "tox.ini", *folder.glob(".github/workflows/*.y*ml"))
    for script in scripts:
        for arguments in re.findall(r"ruff check ([\w ./-]+)$", text_of(script), re.MULTILINE):
            paths = [each for each in arguments.split() if not each.startswith("-")]
            if paths and all((folder / each).exists() for each in paths):
                return paths
    return []


def _tool_groups(pyproject: dict[str, Any], *keys: str) -> list[str]:
    return [name for name in _TOOL_GROUPS if name in table_at(pyproject, *keys)]


def _extras(pyproject: dict[str, Any]) -> list[str]:
    return _tool_groups(pyproject, "project", "optional-dependencies")


def _undeclared(tools: list[str], folder: Path, lock: str) -> list[str]:
    """Return the tools that the project does not install, though it has settings for them."""
    declared = text_of(folder / "pyproject.toml") + text_of(folder / lock)
    # A dependency is written as "ruff>=1" or as ruff = "^1". Its settings are under [tool.ruff].
    return [each for each in tools if not re.search(rf"""(?m)["']{each}\b|^{each} *=""", declared)]


def _with_uv(folder: Path, pyproject: dict[str, Any], tools: list[str]) -> list[str]:
    flags = [f"--extra {name}" for name in _extras(pyproject)]
    flags += [f"--group {name}" for name in _tool_groups(pyproject, "dependency-groups")]
    if table_at(pyproject, "tool", "uv", "workspace"):
        flags.append("--all-packages")
    setup = [" ".join(["uv sync", *flags])]
    if missing := _undeclared(tools, folder, "uv.lock"):
        setup.append(f"uv pip install {' '.join(missing)}")
    return setup


def _with_poetry(folder: Path, pyproject: dict[str, Any], tools: list[str]) -> list[str]:
    flags = [f"--extras {name}" for name in _extras(pyproject)]
    flags += [f"--with {name}" for name in _tool_groups(pyproject, "tool", "poetry", "group")]
    setup = [" ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", *flags])]
    if missing := _undeclared(tools, folder, "poetry.lock"):
        setup.append(f"{_PIP_INSTALL} {' '.join(missing)}")
    return setup


def _with_pip(
    folder: Path, pyproject: dict[str, Any], requirements: list[str], tools: list[str]
) -> list[str]:
    setup = [f"{_SYSTEM_PYTHON} -m venv .venv"]
    wanted = [f"-r {name}" for name in requirements]
    if pyproject.keys() & {"project", "build-system"} or (folder / "setup.py").is_file():
        extras = ",".join(_extras(pyproject))
        wanted.append(f"-e {shlex.quote(f'.[{extras}]' if extras else '.')}")
    if groups := _tool_groups(pyproject, "dependency-groups"):
        setup.append(f"{_PIP_INSTALL} 'pip>=25.1'")  # An older pip has no --group.
        wanted += [f"--group {name}" for name in groups]
    if wanted or tools:
        setup.append(" ".join([_PIP_INSTALL, *wanted, *tools]))
    return setup
