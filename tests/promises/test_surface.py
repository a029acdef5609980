"""What was offered stays offered, and the docs and tests cover it."""

import re
from pathlib import Path

from dsh_switchboard import app
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.services import project_file
from scripts import reasons, reference, surface

ROOT = Path(__file__).parents[2]
TOOLS = {tool.name for feature in app.FEATURES for tool in feature.tools}


def test_nothing_that_was_offered_is_gone():
    assert surface.promised() - surface.current() == set()


def test_what_is_new_is_recorded():
    assert surface.current() - surface.promised() == set(), "Run `make generate`."


def test_the_generated_pages_are_current():
    for page in (reference, reasons):
        assert page.PATH.read_text(encoding="utf-8") == page.render(), "Run `make generate`."


def test_every_tool_is_called_through_real_dsh():
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/dsh/test_*.py"))

    assert TOOLS - set(re.findall(r'\.(?:start_)?call\(\s*"(\w+)"', tests)) == set()


def test_every_reason_code_is_named_in_a_test():
    paths = (*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("tests/shim/*.test.mjs"))
    tests = "".join(path.read_text(encoding="utf-8") for path in paths)
    codes = {words[0] for kind, *words in map(str.split, surface.current()) if kind == "reason"}

    assert {reason for reason in codes if f'"{reason}"' not in tests} == set()


def test_the_manual_names_every_command_and_setting():
    commands, settings = (
        (ROOT / "docs/reference" / name).read_text("utf-8") for name in ("cli.md", "settings.md")
    )

    for kind, *words in map(str.split, surface.current()):
        if kind == "command" and words[-1].startswith("--"):
            assert words[-1] in commands
        elif kind == "command" and len(words) > 1:
            assert words[1] in commands
        elif kind == "setting":
            assert words[0].rpartition(".")[2] in settings.lower()


def test_the_manuals_links_lead_somewhere_and_its_settings_load(tmp_path):
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        text = page.read_text(encoding="utf-8")
        for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
        for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
            is_for_project = example.startswith(f"# {project_file.NAME}")
            name = project_file.NAME if is_for_project else "config.toml"
            (tmp_path / name).write_text(example, encoding="utf-8")
            (project_file.read if is_for_project else load_settings)(tmp_path)
