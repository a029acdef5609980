"""What was offered stays offered, and the docs and tests cover it."""

import re
from pathlib import Path

from dsh_switchboard import app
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
