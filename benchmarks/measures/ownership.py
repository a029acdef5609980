"""Times the ownership check of an edit, and how soon a change of owner reaches another process."""

import json
import subprocess
import time

import anyio

from benchmarks.figure import Figure
from dsh_switchboard.core.launcher import SHIM
from tests.shim.test_shim import NODE
from tests.support.world import open_world

DOMAINS = 10
PATTERNS_EACH = 100
_SHAPES = ("/services/s{}/", "/lib{}/**/*.py", "vendor{}/", "/docs{}/**/page-*.md")

# A file that nobody owns is the slowest, since it is tried against every pattern.
TIMER = """
import { readFileSync } from "node:fs";
const { compile } = await import(process.argv[1]);
const rules = JSON.parse(readFileSync(0));
const locate = compile(rules);
const times = Array.from({ length: 1000 }, (_, n) => {
  const began = performance.now();
  locate(`${rules.roots[0].path}/packages/shop/src/components/cart/Total${n}.tsx`);
  return performance.now() - began;
});
console.log(times.sort((a, b) => a - b)[500]);
"""


async def _rules_and_handover(scratch):
    async with open_world(scratch) as world:
        owner = await world.session()
        other = await world.add_node()
        for domain in range(DOMAINS):
            numbers = range(domain * PATTERNS_EACH, (domain + 1) * PATTERNS_EACH)
            paths = [_SHAPES[n % len(_SHAPES)].format(n) for n in numbers]
            assert (await owner.call("claim_domain", domain=f"d{domain}", paths=paths))["ok"]
        await world.eventually(lambda: other.dsh.edits.rules == world.dsh.edits.rules)
        rules = world.dsh.edits.rules
        began = time.perf_counter()
        await owner.call("release_domain", domain="d0")
        await world.eventually(lambda: other.dsh.edits.rules != rules)
        return rules, (time.perf_counter() - began) * 1000


def measure(scratch):
    rules, handover_ms = anyio.run(_rules_and_handover, scratch)
    command = [NODE, "--input-type=module", "-e", TIMER, (SHIM / "edits.mjs").as_uri()]
    output = subprocess.check_output(command, input=rules.model_dump_json().encode())
    yield Figure("The check of an edit, with 1,000 patterns", json.loads(output), "ms", at_most=1)
    yield Figure("A release reaches another host", handover_ms, "ms", at_most=1000)
