"""A demo scene: a paused domain queues its mail, which can be withdrawn until the resume."""

from dsh_switchboard.entrypoints.demo.stage import Stage, received

TITLE = "A pause holds mail"

_MISTAKE, _REQUEST = "Publish the draft now.", "Document the paging of /orders."


def play(stage: Stage) -> None:
    lead, writer = stage.session("Lead"), stage.session("Docs")
    stage.call(writer, "claim_domain", domain="docs")
    stage.say(f"The person types /pause docs: {lead.command('/pause docs')['text']}")

    mistake, request = (
        stage.call(lead, "send_to_domain", target="docs", message=text)
        for text in (_MISTAKE, _REQUEST)
    )
    stage.check(
        mistake.get("queued") and request.get("queued"), "Both messages are queued by the pause."
    )
    stage.call(lead, "withdraw_domain_message", id=mistake["queue"]["id"])

    stage.say(f"The person types /resume docs: {lead.command('/resume docs')['text']}")
    stage.check_soon(
        lambda: received(writer, [_MISTAKE, _REQUEST]) == [_REQUEST],
        "Docs has the message that stood, and not the one that was withdrawn.",
    )
