"""The person's commands that set, remove and list caps. No tool can change a cap."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, cast

from dsh_switchboard.admin import cap_targets
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.clock import Period, iso, period_around
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, SessionId
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.core.money import NANOS_PER_DOLLAR, Unit, usd
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import runs
from dsh_switchboard.services import audit
from dsh_switchboard.services.holds import enforcing
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import capped_mail, carry_on
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.services.money.caps import Cap
from dsh_switchboard.services.notifications import alerts
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_HIGHEST_LIMIT = 10**15
"""The highest limit, in nanos or in tokens. In nanos, that is a million dollars."""
_MULTIPLES = {"万": 10**4, "亿": 10**8}
"""The Chinese words for ten thousand and a hundred million, which may follow a number."""
# Commas must separate thousands, since `2,50` could be two and a half or a slip for 250.
_NUMBER = re.compile(r"(\d{1,3}(,\d{3})+|\d{0,16})(\.\d{1,9})?")


def limit_of(unit: Unit, text: str) -> int:
    """Parse a limit such as `$2.50` or `2,000,000` into billionths of a dollar, or tokens."""
    plain = fold(text).removeprefix("$").replace("_", "").strip()
    factor = _MULTIPLES.get(plain[-1:], 1)
    plain = plain[:-1].strip() if factor > 1 else plain
    if plain and _NUMBER.fullmatch(plain):
        scale = NANOS_PER_DOLLAR if unit == "usd" else 1
        value = Decimal(plain.replace(",", "")) * scale * factor
        is_whole = value == int(value)
        if is_whole and value <= _HIGHEST_LIMIT:
            return int(value)
    message = _("Give dollars as in 2.50, up to a million, or tokens as in 2,000,000.")
    raise Refusal("invalid-argument", message)


def _counted_since(tx: Transaction, cap: Cap, since: int) -> Cap:
    """Return the cap with what was spent under it from the time `since`, read from the ledger."""
    in_target = caps.Coverage(tx, cap).session_ids
    with_descendants = in_target | {each.id for each in roster.descendants(tx, in_target)}

    def is_covered(session: str, team: str, project: str) -> bool:
        if cap.scope == "team":
            return team == cap.key
        in_project = cap.scope == "project" and project == cap.key
        return cap.scope == "global" or in_project or cast(SessionId, session) in with_descendants

    keys = ("session", "team", "project")
    own = [amount for key, amount in totals.by(tx, keys, since).items() if is_covered(*key)]
    # These are the turns that capped mail started in sessions which the cap does not itself cover.
    carried = [
        amount for key, amount in totals.carried(tx, cap.id, keys, since) if not is_covered(*key)
    ]
    total = totals.added(own + carried)
    return replace(cap, since=since, tokens=total.tokens, nanos=total["nanos"])


def _after_change(tx: Transaction, action: str, cap: Cap) -> None:
    """Note a change to a cap in the audit log, and release whatever the cap no longer holds."""
    with speaking("en"):  # The audit log is in English, whatever the board's language is.
        audit.record(tx, PERSON, action, f"{cap.subject}: {cap.size}")
    capped_mail.release(tx)
    carry_on.release(tx)
    tx.notify("caps")


async def put(
    call: Call,
    name: str,
    scope: str | None,
    unit: Unit,
    limit: int,
    per: Period | None,
    *,
    from_now_on: bool = False,
) -> str:
    """Set or replace the cap on a target, and return what to tell the person.

    `limit` is in nanos or in tokens. With `per`, the count starts afresh in each such period.
    With `from_now_on`, it comes on top of what an earlier cap on the target has counted.
    """

    def write(tx: Transaction) -> str:
        kind, key, shown = cap_targets.resolve(tx, call, name, scope)
        new = Cap(scope=kind, key=key, name=shown, unit=unit, limit=limit, since=tx.now)
        old = caps.find(tx, kind, key)
        old_period = old.per if old else None
        # A cap that replaces another keeps its id and what it has counted.
        cap = replace(old or new, name=shown, unit=unit, limit=limit, per=per)
        if per is None:
            cap = replace(cap, until=None, limit=limit + cap.spent if from_now_on else limit)
        elif per != old_period:
            # The present day, week or month has already begun, so its spending so far counts.
            since, until = period_around(tx.now, per)
            cap = replace(_counted_since(tx, cap, since), until=until)
        caps.put(tx, cap)
        if kind == "team" and per is None and (run := runs.of(tx, key)):
            runs.follow_cap(tx, run, runs.Limit(unit=unit, amount=cap.limit))
        _after_change(tx, "capped", cap)
        about = {"subject": cap.subject, "size": cap.size, "spent": cap.amount(cap.spent)}
        said = [_("The cap on {subject} is {size}, of which {spent} is spent.", **about)]
        if old and old.size != cap.size:
            said.append(_("It replaces the cap of {size}.", size=old.size))
        if cap.is_reached:
            said.append(_("That reaches it, so its sessions are held."))
        elif cap.spent:
            said.append(_("That leaves {left}.", left=cap.amount(cap.limit - cap.spent)))
        if old_period and not per:
            fact = _("It no longer starts afresh each {period}.", period=_(old_period))
            said.append(
                with_advice(fact, _("To keep that, add --per {option}.", option=old_period))
            )
        return " ".join((*said, *cap_targets.warnings(tx, cap, name)))

    said = await call.store.write(write)
    await enforcing.push(call.hub)  # If this runs inside a dsh, the change applies there at once.
    return said


async def remove(call: Call, name: str, scope: str | None) -> str:
    """Remove the cap on a target, and return what to tell the person."""

    def write(tx: Transaction) -> str:
        # If the name fits several things, the person means the one that has a cap to remove.
        kind, key, shown = cap_targets.resolve(tx, call, name, scope, prefer_capped=True)
        cap = caps.find(tx, kind, key)
        if cap is None:
            raise Refusal("not-found", _("There is no cap on {name}.", name=shown))
        caps.remove(tx, cap)
        alerts.forget(tx, cap.id)  # If the cap is set and reached again, the person is told again.
        _after_change(tx, "uncapped", cap)
        return _("Removed the cap on {subject}.", subject=cap.subject)

    said = await call.store.write(write)
    await enforcing.push(call.hub)
    return said


def listed(tx: Transaction) -> list[dict[str, Any]]:
    """Return every cap as a row for `cap list`."""

    def number(cap: Cap, value: int) -> float:
        return usd(value) if cap.unit == "usd" else value

    return [
        {
            "id": cap.id,
            "scope": cap.scope,
            "key": cap.key,
            "on": cap.subject,
            "unit": cap.unit,
            "limit": number(cap, cap.limit),
            "spent": number(cap, cap.spent),
            "left": number(cap, max(cap.limit - cap.spent, 0)),
            "per": cap.per,
            "reached": cap.is_reached,
            "since": iso(cap.since),
            "until": iso(cap.until),
        }
        for cap in caps.everything(tx)
    ]
