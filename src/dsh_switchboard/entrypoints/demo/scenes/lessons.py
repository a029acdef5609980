"""A demo scene: one session files a lesson with evidence, and another finds it."""

from dsh_switchboard.entrypoints.demo.stage import Stage

TITLE = "A lesson reaches the next session"

_LESSON = {
    "type": "fix",
    "when": "The build fails because config/prices.json is missing.",
    "worked": "Running `make prices` first generates it.",
    "failed": "Searching the repository: the file is never committed.",
    "why": "It is built from the price sheet.",
}


def play(stage: Stage) -> None:
    first, second = stage.session("Build fixer"), stage.session("Newcomer")
    # The file is missing, so this leaves a failure in the session's log for the lesson to cite.
    stage.call(first, "verify_claim", type="file", target="config/prices.json")
    found = stage.call(
        first, "archive_filter_events", sessionId=first.id, types=["tool/result"], text="ENOENT"
    )

    # Evidence is `SESSION:NUMBER`, an event in a session's log. This log has no event 9999.
    invented = stage.call(first, "plasmid_submit", evidence=[f"{first.id}:9999"], **_LESSON)
    stage.check(invented.get("gate") == "evidence", "Invented evidence was refused.")
    evidence = f"{first.id}:{found['events'][0]['seq']}"
    filed = stage.call(first, "plasmid_submit", evidence=[evidence], **_LESSON)

    results = stage.call(second, "plasmid_search", query="prices.json missing")["results"]
    stage.check([each["id"] for each in results] == [filed.get("id")], "Newcomer found the lesson.")
