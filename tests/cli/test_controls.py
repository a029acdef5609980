"""What a person does from the terminal."""


async def test_pause_and_resume_find_the_scope_by_name(world, cli):
    lead, owner = await world.session(project="office"), await world.session(domain="shop:docs")

    assert cli.ok("pause", "DOCS", "--note", "freeze") == "Paused domain shop:docs.\n"
    assert cli.ok("pause", "shop", "--halt") == "Halted project shop.\n"
    assert (await lead.call("send_to_domain", target="docs", message="x"))["pauseNote"] == "freeze"
    assert "Still paused by project shop" in cli.ok("resume", "docs")
    assert cli.ok("pause", "all") == "Paused everything.\n"
    assert "There was no pause on session" in cli.ok("resume", owner.id)
    assert [row["action"] for row in cli.json("audit")] == ["paused", "resumed", "halted", "paused"]


async def test_a_name_with_two_meanings_or_none_is_refused(world, cli):
    await world.session(domain="shop:shop")

    ambiguous, unknown = cli.run("pause", "shop"), cli.run("pause", "nothing")

    assert (ambiguous.returncode, unknown.returncode, cli.run("pause").returncode) == (1, 1, 2)
    assert "a domain and a project" in ambiguous.stderr
    assert "Traceback" not in unknown.stderr


async def test_domains_are_claimed_checked_and_released(world, cli):
    owner = await world.session()

    cli.ok("domain", "claim", "docs", owner.id)

    assert cli.json("domain", "list") == cli.json("domain", "check", "docs")
    assert [(row["id"], row["sessionId"]) for row in cli.json("domain", "list")] == [
        ("shop:docs", owner.id)
    ]
    cli.ok("domain", "release", "docs")
    assert cli.run("domain", "check", "docs").returncode == 1


async def test_a_request_is_listed_without_escape_codes_and_answered_once(world, cli):
    caller = await world.session("\x1b[2JCaller")
    arguments = {"provider": "scripted", "model": "deepseek-pro"}
    asked = (await caller.call("set_model", **arguments))["approvalId"]

    assert [row["id"] for row in cli.json("approvals")] == [asked]
    assert "\x1b" not in cli.ok("approvals") + cli.ok("approve", asked.upper())
    assert "already allowed" in cli.run("deny", asked).stderr
    assert (await caller.call("set_model", **arguments))["ok"]


async def test_text_arrives_unchanged_in_a_locale_that_is_not_utf8(world, cli):
    owner = await world.session(domain="shop:文档")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert cli.ok("pause", "文档", "--note", "冻结", **ascii_only) == "Paused domain shop:文档.\n"
    cli.ok("send", owner.id, "-", input="\ufeffD:\\新建 ✅", **ascii_only)

    assert cli.json("status")[0]["note"] == "冻结"
    assert cli.json("mail")[0]["text"] == "D:\\新建 ✅"
