"""Runs the named measures, or all, and prints a Markdown table. Exits 1 if a target is missed."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from benchmarks import measures


def _decimals(value):
    """Return how many decimals show a value to about three digits."""
    if abs(value) >= 100:
        return 0
    return 1 if abs(value) >= 10 else 2


names = [module.name for module in pkgutil.iter_modules(measures.__path__)]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("measure", nargs="*", help=f"any of: {', '.join(names)}")
chosen = parser.parse_args().measure or names
if unknown := set(chosen) - set(names):
    parser.error(f"no such measure: {', '.join(sorted(unknown))}")

print("| Measure | Result | Target | Baseline |\n|---|---|---|---|")
missed = False
for name in chosen:
    # The system's temp directory is avoided, since it may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:
        for figure in importlib.import_module(f"benchmarks.measures.{name}").measure(Path(scratch)):
            result = f"{figure.value:,.{_decimals(figure.value)}f} {figure.unit}"
            target = figure.target + ("" if figure.met else " (missed)")
            print(f"| {figure.name} | {result} | {target} | {figure.baseline} |", flush=True)
            missed = missed or not figure.met
sys.exit(missed)
