"""Seeded random input. A test runs a few rounds, or new ones for `--fuzz-minutes`."""

import json
import random
import time
from itertools import count

import pytest

_NOISE = random.Random(0)
# Harmless as a command or a path, which some arguments are.
ODD_TEXTS = [
    *("", " ", "\ufeff", "\0", "a\0b", "\ud83d", "a\udc00", "\r\n", "\x1b[2J", "%", "%s{0}", "\\"),
    *(":", "a:", "a:b:c", "*", "[", "[[]]", "{}", '["\\ud800"]', '["\\u0000"]'),
    *("'\"", "-x", "\x7f", "."),
    *("²", "٣", "①", "ß", "İ", "名字", "🙂", "nan", "inf", "-1", "1e999", "9" * 30, "9" * 5000),
    *("t0", "t" + "9" * 30, "t²", "P-" + "9" * 30, "0001-01-01T00:00+23:00", "9999-12-31"),
    *("\ufdfa" * 190, "a" + "\u0315\u0316" * 2000, "[" * 1500 + "]" * 1500, "x" * 300),
    # These do not compress, so PostgreSQL cannot fit them in an index.
    _NOISE.randbytes(2000).hex(),
    "".join(chr(_NOISE.randrange(0x4E00, 0x9FFF)) for _ in range(1500)),
]
ODD_NUMBERS = [0, -1, 1, 2**31, 2**53, 2**63, -(2**63) - 1, 10**400, 0.5, 1e308, float("inf")]
DEEP = "<deep>"
"""Stands for deep nesting until `as_json` writes it, since Python could not."""


def odd_value(chance, depth=2):
    kind = chance.choice(
        ["text"] * 5 + ["number"] * 2 + ["atom"] + ["list", "object"] * bool(depth)
    )
    if kind == "list":
        return [odd_value(chance, depth - 1) for _ in range(chance.randrange(3))]
    if kind == "object":
        return {chance.choice(ODD_TEXTS): odd_value(chance, depth - 1)}
    atoms = [None, True, False, float("nan"), DEEP]
    return chance.choice({"text": ODD_TEXTS, "number": ODD_NUMBERS, "atom": atoms}[kind])


def mutated(chance, value):
    """A copy with one part dropped, repeated, renamed or replaced."""
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.04:
        if isinstance(value, str) and chance.random() < 0.3:
            return value + chance.choice(ODD_TEXTS)
        return odd_value(chance)
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    roll = chance.random()
    if roll < 0.05:
        del copy[key]
    elif roll < 0.1 and isinstance(copy, list):
        copy.append(mutated(chance, copy[key]))
    elif roll < 0.1:
        copy[chance.choice(ODD_TEXTS)] = copy[key]
    else:
        copy[key] = mutated(chance, copy[key])
    return copy


def as_json(chance, value):
    depth = chance.choice([150, 250, 900, 1500, 20_000])
    return json.dumps(value).replace(f'"{DEEP}"', "[" * depth + "]" * depth).encode()


def damaged(chance, data):
    """With a few bytes cut out or overwritten."""
    start = chance.randrange(len(data) + 1)
    return (
        data[:start] + chance.randbytes(chance.randrange(3)) + data[start + chance.randrange(9) :]
    )


def pytest_addoption(parser):
    parser.addoption("--fuzz-minutes", type=float, help="how long each fuzz test runs")


@pytest.fixture
def rounds(pytestconfig):
    """`rounds(n)` gives a generator of random numbers for each round, and prints their seeds."""
    minutes = pytestconfig.getoption("--fuzz-minutes")

    def each(usual):
        deadline = time.monotonic() + 60 * (minutes or 0)
        first = random.randrange(10**9) if minutes else 0
        for seed in count(first):
            if (time.monotonic() > deadline) if minutes else seed == usual:
                print(f"{seed - first:,} rounds, from seed {first}")
                return
            yield random.Random(seed)

    return each
