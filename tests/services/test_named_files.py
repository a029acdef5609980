"""Which words of a task count as files."""

import pytest

from dsh_switchboard.services import named_files


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("Edit src/shop/Prices.py, and README.md.", ["src/shop/prices.py", "readme.md"]),
        (
            "See `./a.py:12` and [it](docs/a.rst), or @web\\app.tsx",
            ["a.py", "docs/a.rst", "web/app.tsx"],
        ),
        ("修改prices.py，以及`价格.py`和ｍａｉｎ．ｇｏ。", ["prices.py", "价格.py", "main.go"]),
        ("Mend tests/test_a.py::test_b and the Makefile", ["tests/test_a.py", "makefile"]),
        ("Use Node.js 20.1, e.g. os.path and/or order.total, reply.json() in src/", []),
        ("See https://example.org/a.html, POST /coupons, or mail a@example.org", []),
    ],
)
def test_paths_are_found_and_other_words_are_not(text, files):
    assert named_files.in_text(text) == files


@pytest.mark.parametrize(
    ("other", "is_same"),
    [("a.py", True), ("shop/src/a.py", True), ("lib/a.py", False), ("data.py", False)],
)
def test_a_name_may_leave_out_folders(other, is_same):
    assert bool(named_files.in_common(["src/a.py"], [other])) is is_same
