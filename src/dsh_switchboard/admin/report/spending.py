"""The report's lines on cost: the total, its parts, the caps and the missing prices."""

from collections.abc import Iterator

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.report.lines import LINES_AT_MOST, Line, and_more
from dsh_switchboard.core.language import _
from dsh_switchboard.services.money import caps, prices, totals
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction

_MODELS_AT_MOST = 3
_BY_MODEL = {"view": "cost", "by": "model"}


def lines(tx: Transaction, since: int) -> Iterator[Line]:
    by_team, by_model = cost.grouped(tx, "team", since), cost.grouped(tx, "model", since)
    total = totals.added(by_team.values())
    text = _("{amount} for {count} tokens.", amount=cost.in_words(total), count=f"{total.tokens:,}")
    yield Line(text, page={"view": "cost"})
    if by_team.keys() - {cost.NONE}:
        names = cost.names(tx, "team") | {cost.NONE: _("Outside any team")}
        parts = [(names.get(id_, id_), amount) for id_, amount in by_team.items()]
        yield _parts(parts, LINES_AT_MOST, "team")
    if by_model:
        yield _parts(list(by_model.items()), _MODELS_AT_MOST, "model")
    for cap in (each for each in caps.everything(tx) if not each.is_reached):
        left = cap.amount(cap.limit - cap.spent)
        about = {"left": left, "size": cap.size, "subject": cap.subject}
        yield Line(_("{left} is left of the cap of {size} on {subject}.", **about))
    unpriced = [route for route, amount in by_model.items() if amount["unpriced"]]
    for route in unpriced[:_MODELS_AT_MOST]:
        text = f"{_('{route} has no price.', route=route)} {_('Add it to config.toml:')}"
        yield Line(text, prices.how_to_give(route))
    if more := len(unpriced[_MODELS_AT_MOST:]):
        yield Line(and_more(more), "switchboard cost --by model", _BY_MODEL)


def _parts(parts: list[tuple[str, Amount]], most: int, by: str) -> Line:
    """Name the dearest parts of the total, and sum up the rest, so that the line adds up to it."""
    named, rest = parts[:most], parts[most:]
    if rest:
        named.append(
            (_("{count} others", count=len(rest)), totals.added(each for _name, each in rest))
        )
    text = "; ".join(f"{name} {cost.in_words(amount)}" for name, amount in named)
    return Line(text, f"switchboard cost --by {by}" if rest else None, {"view": "cost", "by": by})
