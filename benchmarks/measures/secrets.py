"""Measures what the check for secrets catches, and how long it takes.

The credentials are random, and model-labelled.
"""

import time
from collections import Counter

from benchmarks.figure import Figure
from dsh_switchboard.services import secrets
from tests.support.credentials import INNOCENT, generated_passwords, with_credentials

DRAWS = 200
# Repeated to fill a text, each of these keeps some pattern matching, or nearly, all the way
# through.
_AWKWARD = ("token=", "token=ab-", "://a:", "eyJ-", "curl ", "mysql ", "sk-a-", "a1", "bearer ")
_AWKWARD += ("pw=a(1B^c)d{2E}f ", "token_a: b ", "<pw", "--", "ENV ", "docker login ", "a:b")


def _seconds(text):
    began = time.perf_counter()
    secrets.kinds_in([text])
    return time.perf_counter() - began


def measure(scratch):
    cases = [case for seed in range(1000, 1000 + DRAWS) for case in with_credentials(seed).items()]
    kinds = secrets.kinds_in([text for _, text in cases])
    missed = Counter(name for (name, _), kind in zip(cases, kinds, strict=True) if not kind)
    caught = 100 - 100 * missed.total() / len(cases)
    yield Figure("Credentials refused", caught, "%", f"of {len(cases):,}; missed: {dict(missed)}")
    passwords = secrets.kinds_in(generated_passwords(1000, 30_000))
    caught = 100 * sum(map(bool, passwords)) / len(passwords)
    yield Figure("Generated passwords refused", caught, "%", f"of {len(passwords):,}")
    refused = sum(map(bool, secrets.kinds_in(INNOCENT)))
    yield Figure("Innocent texts refused", refused, "texts", f"of {len(INNOCENT)}", at_most=0)
    yield Figure("The gate on prose", _seconds("The build fails offline. " * 160) * 1000, "ms")
    yield Figure("The gate on a text with a hash", _seconds("In 9fceb02d0ae598e95dc9"), "s")
    small, large = (
        max(_seconds(piece * (size // len(piece))) for piece in _AWKWARD) for size in (2**18, 2**20)
    )
    yield Figure("The gate on 1 MiB of awkward text", large, "s", f"{small:.1f} s for a quarter")
