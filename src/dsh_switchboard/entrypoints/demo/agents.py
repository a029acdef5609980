"""What the demo's scripted model answers to the agent of each task."""

import re
import threading
import time
from collections import Counter
from contextlib import suppress

from dsh_switchboard.harness.model import Reply, Request, ToolCall
from dsh_switchboard.harness.waiting import DEADLINE_SECONDS

Step = list[ToolCall] | str
"""One answer of the model: the tools that it calls, or the words that end its turn."""

_SIDE_BY_SIDE = ("t2", "t3", "t4")
_STEP_SECONDS = 0.8
_BYTES_PER_TOKEN = 4


def _read(*paths: str) -> list[ToolCall]:
    return [ToolCall("read", file_path=path) for path in paths]


def _write(path: str, content: str) -> ToolCall:
    return ToolCall("write", file_path=path, content=content)


def _edit(path: str, old: str, new: str) -> ToolCall:
    return ToolCall("edit", file_path=path, old_string=old, new_string=new)


def _test(name: str, modules: str, actual: str, expected: str) -> ToolCall:
    """Return the call that writes a file with one test."""
    content = (
        f"import unittest\n\nimport {modules}\n\nTEN_OFF = coupons.Coupon('TEN', 10)\n\n\n"
        f"class Test(unittest.TestCase):\n    def test_{name}(self):\n"
        f"        self.assertEqual({actual}, {expected})\n"
    )
    return _write(f"test_{name}.py", content)


_COUPONS = """\
from dataclasses import dataclass


@dataclass(frozen=True)
class Coupon:
    code: str
    percent: int

    def discount(self, cents):
        return cents * self.percent // 100
"""
_CODES = """\
def find(known, code):
    return next((each for each in known if each.code == code.strip().upper()), None)
"""
_CART = """\
def total(prices, coupon=None):
    cents = sum(prices.values())
    return cents - coupon.discount(cents)
"""
_RECEIPT = """\
import cart


def lines(prices, coupon=None):
    rows = list(prices.items())
    if coupon:
        rows.append((coupon.code, -coupon.discount(cart.total(prices))))
    rows.append(("Total", cart.total(prices, coupon)))
    return [f"{name} {cents / 100:.2f}" for name, cents in rows]
"""

_STEPS: dict[str, list[Step]] = {
    "t1": [
        _read("cart.py", "test_shop.py"),
        [
            _write("coupons.py", _COUPONS),
            _test("discount", "coupons", "TEN_OFF.discount(999)", "99"),
        ],
        "Coupon.discount gives the cents to take off, rounded down.",
    ],
    "t2": [
        _read("cart.py", "coupons.py"),
        # This forgets the cart that has no coupon, so the tests that were there before fail.
        [
            _write("cart.py", _CART),
            _test("total", "cart, coupons", "cart.total({'Tea': 450}, TEN_OFF)", "405"),
        ],
        "cart.total takes a coupon.",
        [_edit("cart.py", "coupon.discount(cents)", "coupon.discount(cents) if coupon else cents")],
        "cart.total takes a coupon, and still works without one.",
    ],
    "t3": [
        _read("coupons.py"),
        [
            _write("coupon_codes.py", _CODES),
            _test(
                "find", "coupon_codes, coupons", "coupon_codes.find([TEN_OFF], 'ten')", "TEN_OFF"
            ),
        ],
        "coupon_codes.find ignores letter case and stray spaces.",
    ],
    "t4": [
        _read("README.md", "coupons.py"),
        [_edit("README.md", "cents.", "cents.\n\nA coupon takes a percentage off the total.")],
        "The README says what a coupon does.",
    ],
    "t5": [
        _read("receipt.py", "cart.py"),
        [
            _write("receipt.py", _RECEIPT),
            _test(
                "line", "coupons, receipt", "receipt.lines({'A': 450}, TEN_OFF)[1]", "'TEN -0.45'"
            ),
        ],
        "A receipt has a line for its coupon.",
    ],
}
TASK_COUNT = len(_STEPS)


class Agents:
    """The script for the demo's model. If it `is_paced`, it is slow enough to follow."""

    def __init__(self, *, is_paced: bool) -> None:
        self._is_paced = is_paced
        self._answered = Counter[str]()
        self._all_started = threading.Barrier(len(_SIDE_BY_SIDE), timeout=DEADLINE_SECONDS)
        self.worked_side_by_side = False
        """Whether the agents of the three parallel tasks all had a request open at one moment."""
        self.was_told_of_failure = False
        """Whether the agent of the second task got the output of the tests that it broke."""

    def answer(self, request: Request) -> Reply:
        task = re.findall(r"^Task (t\d+) is yours", request.text, re.MULTILINE)[0]
        step = self._answered[task]
        self._answered[task] += 1
        if step == 0 and task in _SIDE_BY_SIDE:
            with suppress(threading.BrokenBarrierError):
                self._all_started.wait()
                self.worked_side_by_side = True
        if task == "t2" and any("ERROR: test_total" in mail for mail in request.inputs):
            self.was_told_of_failure = True
        if self._is_paced:
            time.sleep(_STEP_SECONDS)
        steps = _STEPS[task]
        content = steps[step] if step < len(steps) else "There is nothing more that I can do."
        written = content if isinstance(content, str) else [call.arguments for call in content]
        return Reply(content, _tokens_in(request.body), _tokens_in(written))


def _tokens_in(value: object) -> int:
    return len(str(value)) // _BYTES_PER_TOKEN
