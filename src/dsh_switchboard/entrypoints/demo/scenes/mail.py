"""A demo scene: two sessions find each other, and their mail survives a kill of dsh."""

from dsh_switchboard.entrypoints.demo.stage import Stage, received

TITLE = "Mail survives a crash"

_CHANGES = ["GET /orders is now paged.", "Prices are now in cents."]
_ANSWER = "The cart handles both changes."


def play(stage: Stage) -> None:
    backend, frontend = stage.session("Backend"), stage.session("Frontend")
    found = stage.call(backend, "session_find", query="frontend")
    ids = [session["sessionId"] for session in found.get("sessions", [])]
    stage.check(ids == [frontend.id], "Backend found Frontend by its title.")

    stage.say("Frontend is waiting on a slow model, so it cannot read its mail yet.")
    with stage.model.block(frontend.id) as slow_model:
        frontend.prompt("Build the cart page.", wait=False)
        slow_model.wait()  # This returns once Frontend's request has reached the model.
        receipts = [
            stage.call(backend, "session_send", targetSessionId=frontend.id, text=change)
            for change in _CHANGES
        ]
        stage.check(
            all(receipt.get("ok") for receipt in receipts) and not received(frontend, _CHANGES),
            "Both messages are acknowledged, and neither has been read.",
        )
        stage.say(f"Killing dsh (process {stage.dsh.pid}) without warning, and starting it again.")
        stage.dsh.kill()
    stage.dsh.start()

    stage.say("Opening Frontend again.")
    frontend.load()
    stage.check_soon(lambda: _CHANGES[-1] in received(frontend, _CHANGES), "The mail arrived.")
    stage.call(frontend, "session_send", targetSessionId=backend.id, text=_ANSWER, wake=True)
    stage.check_soon(lambda: received(backend, [_ANSWER]), "The answer woke Backend.")
    # This call is only for the viewer, who sees in its receipt what became of the first message.
    stage.call(backend, "message_status", id=receipts[0]["messageId"])
    stage.check(
        received(frontend, _CHANGES) == _CHANGES,
        "Each message is in Frontend's history exactly once, in order.",
    )
