"""The source's regular expressions, which must mean the same on every supported Python."""

import importlib
import pkgutil
import re
from re import _parser

import dsh_switchboard

ONE_STEP = {"ANY", "IN", "LITERAL", "NOT_LITERAL", "ATOMIC_GROUP"}


def repeats_a_plain_group_possessively(node):
    if not isinstance(node, list | tuple | _parser.SubPattern):
        return False
    if len(node) == 2 and node[0] is _parser.POSSESSIVE_REPEAT:
        _least, _most, body = node[1]
        if len(body) != 1 or body[0][0].name not in ONE_STEP:
            return True
    return any(map(repeats_a_plain_group_possessively, node))


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Before Python 3.11.5, `(?:...)*+` keeps what a failed round has read. `(?>...)*+` does not.

    Debian 12 has such a Python.
    """
    found = pkgutil.walk_packages(dsh_switchboard.__path__, "dsh_switchboard.")
    names = [each.name for each in found if not re.search(r"__main__|migrations", each.name)]
    wrong = [
        f"{name}.{variable}"
        for name in names
        for variable, value in vars(importlib.import_module(name)).items()
        if isinstance(value, re.Pattern)
        and repeats_a_plain_group_possessively(_parser.parse(value.pattern, value.flags))
    ]

    assert wrong == []
