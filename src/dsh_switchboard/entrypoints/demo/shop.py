"""The demo's repository: a shop's cart with its tests, and a plan that adds coupons to it."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

BRANCH = "switchboard/coupons"
# Links are followed, since a virtual environment may be in the temporary directory, which the
# sandbox hides.
CHECK = [Path(os.path.realpath(sys.executable)).as_posix(), "-m", "unittest"]

PLAN = """\
# Coupons

Prices are whole cents. Every change to the code comes with a test.

- [ ] Add coupons that take a percentage off
- [ ] [P] Take a coupon off the cart's total
- [ ] [P] Find a coupon by its code, in any letter case
- [ ] [P] Explain coupons in the README
- [ ] Show the discount on the receipt
"""

FILES = {
    ".gitignore": "__pycache__/\n",
    "PLAN.md": PLAN,
    "README.md": "# Shop\n\nA cart and its receipt. Prices are whole cents.\n",
    "switchboard.toml": f"checks = [{json.dumps(shlex.join(CHECK), ensure_ascii=False)}]\n",
    "cart.py": """\
def total(prices):
    return sum(prices.values())
""",
    "receipt.py": """\
import cart


def lines(prices):
    rows = [*prices.items(), ("Total", cart.total(prices))]
    return [f"{name} {cents / 100:.2f}" for name, cents in rows]
""",
    "test_shop.py": """\
import unittest

import cart
import receipt


class Shop(unittest.TestCase):
    def test_total(self):
        self.assertEqual(cart.total({"Tea": 450, "Cup": 549}), 999)

    def test_receipt(self):
        self.assertEqual(receipt.lines({"Tea": 450}), ["Tea 4.50", "Total 4.50"])
""",
}


def without_git_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which the person's hooks, signing and `GIT_DIR` do not apply."""
    others = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
    return others | {"GIT_CONFIG_GLOBAL": os.devnull}


def git(path: Path, *arguments: str) -> str:
    return subprocess.run(
        ["git", "-C", str(path), *arguments],
        env=without_git_settings(os.environ),
        check=True,
        capture_output=True,
        encoding="utf-8",
    ).stdout


def create(path: Path) -> None:
    """Create the repository, with one commit."""
    path.mkdir()
    for name, text in FILES.items():
        (path / name).write_text(text, encoding="utf-8", newline="\n")
    git(path, "init", "--template=", "--initial-branch=main")
    git(path, "config", "user.name", "Demo")
    git(path, "config", "user.email", "demo@example.com")
    git(path, "add", "--all")
    git(path, "commit", "--message=Add the cart and its receipt")


def passes_its_tests(path: Path, commit: str, clone: Path) -> bool:
    """Run the tests of one commit, in a new clone."""
    git(path, "clone", ".", str(clone))
    git(clone, "checkout", commit)
    return subprocess.run(CHECK, cwd=clone, capture_output=True).returncode == 0
