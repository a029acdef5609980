"""The scripted agents of the manual's runs, which know each of its tasks by its title."""

import re

from dsh_switchboard.harness.model import Reply, ToolCall
from tests.support.runs import bash, reviewed_in, task_of

# Each request is billed as one of a small real task might be.
_USAGE = {"input_tokens": 12_000, "output_tokens": 600}


def adding(path, text):
    return f"printf '%s\\n' '{text}' >> {path}"


def adding_test(name, call, result):
    text = (
        "import unittest\nimport price\n\n\nclass Test(unittest.TestCase):\n"
        f"    def test_{name}(self):\n        self.assertEqual(price.{call}, {result})"
    )
    return adding(f"test_{name}.py", text)


DISCOUNT = "\n\ndef discount(cents, percent):\n    return cents * (100 - percent) // 100"
COUPON = (
    '\n\ndef with_coupon(cents, code):\n    return discount(cents, {"SAVE10": 10}.get(code, 0))'
)

WORK = {
    "Add a discount": [
        [adding("price.py", DISCOUNT), adding_test("discount", "discount(1000, 10)", 900)]
    ],
    "Accept coupon codes": [
        [adding("price.py", COUPON), adding_test("coupon", 'with_coupon(1000, "SAVE10")', 900)]
    ],
    "Document the coupons": [["echo 'The code SAVE10 takes 10% off.' > README.md"]],
    "Mention that": [["echo 'Other codes change nothing.' >> README.md"]],
    "Add a changelog": [["echo 'Coupons are new.' > CHANGELOG.md"]],
    # The first attempt breaks the old test.
    "Ignore free items": [
        ["sed -i 's/sum(prices)/sum(prices[1:])/' price.py"],
        ["sed -i 's/sum(prices.1:.)/sum(filter(None, prices))/' price.py"],
    ],
    "Add 50 cents for shipping": [
        ["sed -i 's/sum(prices)/sum(prices) + 50/' price.py", "sed -i s/750/800/ test_price.py"]
    ],
    # The first attempt makes the old test agree with a mistake.
    "Make the total faster": [
        ["sed -i 's/sum(prices)/max(prices)/' price.py", "sed -i s/750/500/ test_price.py"],
        [
            "sed -i 's/max(prices)/sum(prices, 0)/' price.py",
            "sed -i s/500\\)/750\\)/ test_price.py",
        ],
    ],
}
"""For each title, the commands of each attempt."""
WORK |= {
    "添加折扣函数": WORK["Add a discount"],
    "接受优惠码": WORK["Accept coupon codes"],
    "在 README.md 里说明": WORK["Document the coupons"],
}

PLANNED = """\
# Refunds

- [ ] Add a refund function
  Add `refund(cents)` to price.py, with a test.
- [ ] Document refunds
"""


def _content(request):
    if reviewed := reviewed_in(request):
        if "max(prices)" in request.text:
            notes = "The task asks for no new behaviour, and the total is now wrong."
            return ToolCall("team_review_task", taskId=reviewed, verdict="reject", notes=notes)
        return ToolCall("team_review_task", taskId=reviewed, verdict="approve")
    own_task = request.text.partition(f"Task {task_of(request)} is yours")[2]
    if "Add refunds" in request.text:
        return PLANNED
    if not (title := re.search("|".join(WORK), own_task)):
        return "Done."
    if not request.inputs:
        return f"The tests pass.\nCommit message: {own_task[title.start() :].splitlines()[0]}"
    attempts = WORK[title[0]]
    has_spoken = any(each["role"] == "assistant" for each in request.body["messages"])
    is_repeat = has_spoken or request.model == "deepseek-v4-pro"
    return bash(" && ".join(attempts[-1 if is_repeat else 0]))


def answer(request):
    return Reply(_content(request), **_USAGE)
