"""A tiny project with real tests, which run in a fraction of a second."""

from tests.support.code import PYTHON

SUITE = f"{PYTHON} -S -m unittest"


def cases(*methods):
    body = "".join(f"    {each}\n" for each in methods)
    return f"import unittest, shop\nclass Case(unittest.TestCase):\n{body}"


CODE = "def total(a, b): return a + b\n"
TESTS = cases("def test_total(self):\n        self.assertEqual(shop.total(1, 2), 3)")
TOTAL = "test_shop::Case.test_total"
CHANGED = {"shop.py": CODE.replace("+ b", "+ b + 1"), "test_shop.py": TESTS.replace("3)", "4)")}
"""A change of behaviour, with its test."""
