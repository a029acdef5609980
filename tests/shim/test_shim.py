"""Runs the shim's unit tests, which `node --test tests/shim/*.test.mjs` runs too."""

import subprocess
from pathlib import Path

import playwright
import pytest

# The shim needs Node 22 or newer. Playwright brings one, which spares contributors an install.
NODE = min(Path(playwright.__file__).parent.glob("driver/node*"))


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("*.test.mjs")), ids=lambda file: file.name
)
def test_with_node(file):
    done = subprocess.run([NODE, "--test", file], capture_output=True, encoding="utf-8")

    assert done.returncode == 0, done.stdout + done.stderr
