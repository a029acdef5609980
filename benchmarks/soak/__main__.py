"""Kills processes during real work, and then audits the result. Exits 1 if a promise is broken.

The seed fixes every choice. The instant at which a kill lands is still the machine's.
"""

import argparse
import json
import logging
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.soak import chats, runs

PARTS = ("chats", "runs")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--part", choices=PARTS, help="default: each in turn")
parser.add_argument("--seed", type=int, default=1)
for_chats = parser.add_argument_group("chats")
for_chats.add_argument("--database", choices=["sqlite", "postgres"], help="default: each in turn")
for_chats.add_argument("--kills", type=int, default=200)
for_chats.add_argument("--messages", type=int, default=5000)
for_runs = parser.add_argument_group("runs")
for_runs.add_argument("--scenario", choices=runs.SCENARIOS, help="default: each in turn")
for_runs.add_argument("--command", type=Path, help="an installed `switchboard` to test instead")
options = parser.parse_args()

soaks = {}
if options.part != "runs":
    for database in [options.database] if options.database else ["sqlite", "postgres"]:
        soaks[f"chats {database}"] = partial(
            chats.run,
            postgres=database == "postgres",
            kills=options.kills,
            messages=options.messages,
        )
if options.part != "chats":
    command = [options.command.absolute()] if options.command else runs.THIS_CHECKOUT
    for name in [options.scenario] if options.scenario else runs.SCENARIOS:
        soaks[f"runs {name}"] = partial(runs.run, scenario=runs.SCENARIOS[name], command=command)

# In a shell's background job this signal is ignored, and the runs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
logging.disable(logging.WARNING)  # The soak's own connection is cut as often as the hosts'.
failed = False
for name, soak in soaks.items():
    root = Path(tempfile.mkdtemp(prefix=".bench-", dir=Path.cwd()))
    totals, broken = soak(root, seed=options.seed)
    verdict = f"BROKEN: {broken}. Its files are kept in {root}." if broken else "ok"
    print(name, json.dumps(totals), verdict, flush=True)
    if broken:
        failed = True
    else:
        shutil.rmtree(root)
sys.exit(failed)
