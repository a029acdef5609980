"""Model requests as a provider's cache sees them: the tools, the system prompt, the messages."""

from dsh_switchboard.core.text import compact_json


def _parts(request):
    """Return the part before the conversation, and the conversation."""
    body = request.body.get("sent", request.body)
    if "system" in body:  # The request is Claude Code's.
        # Its first block is a header for billing, which carries a hash of the first message.
        return [body["tools"], body["system"][1:]], body["messages"]
    # Codex gives each item an id of its own, which the model does not read.
    items = [{**each, "id": None} for each in body.get("input", ())] or body["messages"]
    first = next(n for n, each in enumerate(items) if each["role"] == "user")
    return [body.get("tools"), items[:first]], items[first:]


def standing_part(request):
    """The tools and the system prompt. With Anthropic, two sessions can share nothing after it."""
    return compact_json(_parts(request)[0]).encode()


def as_read(request):
    return standing_part(request) + compact_json(_parts(request)[1]).encode()


def shared_bytes(earlier, later):
    one, other = as_read(earlier), as_read(later)
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def first_requests(requests):
    """Return the first request of each session, in order."""
    firsts = {}
    for request in requests:
        firsts.setdefault(request.session_id, request)
    return list(firsts.values())
