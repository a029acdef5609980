"""What a task's next holder is told of the earlier attempts."""

from types import SimpleNamespace

from dsh_switchboard.features.teams.notices import setbacks


def log(error, seconds):
    frames = (f'  File "shop/prices.py", line {n}, in total ({seconds}s)' for n in range(30))
    return "\n".join(["A check fails.", error, *frames, f"1 failed in {seconds}s"])


def entry(event, text):
    return SimpleNamespace(event=event, actor="a", text=text)


def test_a_log_is_told_once_and_what_differs_stays():
    last = log("KeyError: 'tax'", 0.3)
    entries = [
        entry("rejected", log("KeyError: 'price'", 0.1)),
        entry("rejected", last),
        entry("failed", f"Turned down 3 times. {last}"),
        entry("retried", "Look at the tax."),
    ]

    told = setbacks.describe(entries)

    assert "KeyError: 'price'" in told[0] and told[2].endswith(last)
    assert "".join(told).count("line 7,") == "".join(told).count("'tax'") == 1
    assert told[3] == "Note from a:\nLook at the tax."


def test_a_long_failure_keeps_its_summary():
    (told,) = setbacks.describe([entry("failed", f"First\n{'x' * 9000}\n1 failed")])

    assert "First" in told and told.endswith("1 failed") and len(told) < 4100
