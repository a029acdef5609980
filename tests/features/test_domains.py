"""Owning domains, and mail to them."""

import json

import pytest

from dsh_switchboard.services import audit

ALLOW_FORCE = {"rules": {"force_claim": "allow", "force_send": "allow", "force_withdraw": "allow"}}


async def test_a_claimed_domain_is_an_address_however_it_is_typed(world):
    lead, owner = await world.session(), await world.session(project="Shop")

    claimed = await owner.call("claim_domain", domain=" 文档 ", note="mine")
    sent = await lead.call("send_to_domain", target="SHOP ： 文档", message="Hello", replyTo="lead")

    assert claimed == {
        "ok": True,
        "claimed": True,
        "key": "shop:文档",
        "project": "shop",
        "domain": "文档",
        "sessionId": owner.id,
        "previousOwner": None,
        "note": "mine",
        "derivedState": "在线·活动",
        "stateCode": "online-active",
    }
    assert sent == {
        "ok": True,
        "delivered": True,
        "target": "SHOP ： 文档",
        "sessionId": owner.id,
        "key": "shop:文档",
        "matchedBy": "declaration",
        "mode": "followup",
        "messageId": sent["messageId"],
        "status": "delivered",
    }
    assert owner.inbox == [
        f"[domain message from untitled ({lead.id}) to shop:文档]\nHello\n[domain message end]\n"
        "If this needs an answer, use send_to_domain with target lead."
    ]


@pytest.mark.parametrize(
    ("mode", "wakes"), [("followup", True), ("steer", True), ("inject", False)]
)
async def test_only_inject_leaves_the_owner_idle(world, mode, wakes):
    lead, owner = await world.session(), await world.session(domain="shop:docs")

    await lead.call("send_to_domain", target="docs", message="Hello", mode=mode)

    assert ([letter.mode for letter in owner.state.inbox], owner.state.running) == ([mode], wakes)


async def test_a_dry_run_stores_nothing(world):
    lead, owner = await world.session(), await world.session(domain="shop:docs")

    receipt = await lead.call("send_to_domain", target="docs", message="Hello", dryRun=True)

    assert (receipt["sessionId"], receipt["delivered"]) == (owner.id, False)
    assert (await lead.call("message_status"))["count"] == 0


async def test_an_unknown_or_ambiguous_domain_lists_candidates_and_picks_nobody(world):
    lead = await world.session()
    owners = [await world.session(domain=key) for key in ("blog:docs", "shop:docs", "shop:api")]

    unknown = await lead.call("send_to_domain", target="apo", message="x")
    ambiguous = await lead.call("send_to_domain", target="docs", message="x")

    assert (unknown["reason"], unknown["candidates"][0]["key"]) == ("unreachable", "shop:api")
    assert ambiguous["reason"] == "ambiguous-declarations"
    assert [each["key"] for each in ambiguous["candidates"]] == ["blog:docs", "shop:docs"]
    assert [owner.inbox for owner in owners] == [[], [], []]


async def test_index_labels_are_read_live_and_never_beat_a_declaration(world):
    index = world.root / "registry.json"
    await world.configure(domains={"index_file": index})
    lead, first, second = [await world.session() for _ in range(3)]

    def label(*sessions):
        missions = [{"sessionId": each.id, "domain": "ASR"} for each in sessions]
        index.write_text(json.dumps({"missions": missions}), encoding="utf-8-sig")

    async def send():
        return await lead.call("send_to_domain", target="asr", message="x")

    label(first)
    by_label = await send()
    assert (by_label["matchedBy"], by_label["sessionId"]) == ("index-label", first.id)
    assert "claim" in by_label["hint"]
    label(first, second)
    assert (await send())["reason"] == "multiple-online-for-domain"
    await second.call("claim_domain", domain="asr")
    assert (await send())["sessionId"] == second.id
    await second.unload()
    offline = await send()
    assert offline["reason"] == "declared-owner-offline"
    assert offline["declaredOwner"]["sessionId"] == second.id
    assert offline["otherOnlineWithIndexLabel"] == [{"sessionId": first.id, "title": None}]
    index.write_text("{broken")
    listed = await lead.call("list_domain_sessions")
    assert "cannot be read" in listed["domainState"]["warnings"][0]


async def test_the_three_wake_values(world):
    lead, owner = await world.session(), await world.session(domain="shop:docs")

    async def send(wake):
        await owner.unload()
        return await lead.call("send_to_domain", target=owner.id, message="x", wake=wake)

    assert (await send(False))["reason"] == "unreachable"
    probed = await send("probe")
    assert (probed["woken"], probed["delivered"], owner.inbox) == (True, False, [])
    assert owner.state.host
    assert (await send(True))["delivered"]
    await owner.turn()
    world.dsh.fail("sessions.wake")
    assert (await send("true"))["reason"] == "host-error"
    assert (await send("true"))["reason"] == "wake-rate-limited"
    assert (await lead.call("message_status"))["count"] == 1


async def test_an_owned_domain_changes_hands_only_by_force_and_the_old_owner_is_told(world):
    await world.configure(approval=ALLOW_FORCE)
    old, new = await world.session(domain="shop:docs"), await world.session()
    await world.as_person("set_domain_state", state="paused", scope="global", confirm=True)

    refused = await new.call("claim_domain", domain="docs")
    forced = await new.call("claim_domain", domain="docs", force=True)
    await world.settle()

    assert (refused["reason"], refused["declaredOwner"]["sessionId"]) == ("conflict", old.id)
    assert (forced["standDown"]["to"], forced["pausedScopes"]) == (old.id, ["global"])
    assert "You no longer own shop:docs" in old.inbox[0]
    assert not old.state.running
    assert old.id in (await new.call("list_domain_owners"))["declarations"][0]["note"]


async def test_a_stand_down_waits_for_an_offline_owner_unless_it_gets_the_domain_back(world, cli):
    await world.configure(approval=ALLOW_FORCE)
    old, new = await world.session(), await world.session()
    for name in ("docs", "api"):
        await old.call("claim_domain", domain=name)
    await old.unload()
    for name in ("docs", "api"):
        await new.call("claim_domain", domain=name, force=True)

    cli.ok("domain", "claim", "shop:api", old.id, "--force")
    await old.load()

    assert len(old.inbox) == 1
    assert "no longer own shop:docs" in old.inbox[0]


async def test_only_the_owner_releases(world):
    other, owner = await world.session(), await world.session(domain="shop:docs")

    assert (await other.call("release_domain", domain="docs"))["reason"] == "not-owner"
    assert (await owner.call("release_domain", domain="docs"))["derivedState"] == "已终结"
    assert (await owner.call("release_domain", domain="docs"))["reason"] == "no-declaration"
    assert (await other.call("claim_domain", domain="docs"))["stateCode"] == "online-active"
    assert (await other.call("list_domain_owners"))["domainState"]["terminated"] == []


async def test_all_five_states_are_listed(world):
    lead = await world.session()
    owners = {name: await world.session(domain=f"shop:{name}") for name in "abcde"}
    for name in "bd":
        await lead.call("set_domain_state", state="paused", domain=name)
    for name in "cd":
        await owners[name].unload()
    await owners["e"].call("release_domain", domain="e")

    listed = await lead.call("list_domain_sessions")

    rows = listed["declarations"] + listed["domainState"]["terminated"]
    assert [row["state"] for row in rows] == [
        "在线·活动",
        "在线·已暂停",
        "离线·活动",
        "离线·已暂停",
        "已终结",
    ]
    assert (listed["self"]["sessionId"], listed["self"]["onDuty"]) == (lead.id, False)
    held = next(row for row in listed["sessions"] if row["dutyDomainKey"] == "shop:b")
    assert (held["pausedDomains"], held["pausedByScopes"][0]["via"]) == (["shop:b"], "held-domain")


class DomainsFile:
    def __init__(self, path):
        self.path = path

    def owners(self):
        return {key: each["sessionId"] for key, each in self.read()["owners"].items()}

    def read(self):
        return json.loads(self.path.read_bytes())

    def write(self, owners):
        records = {key: {"sessionId": owner, "extra": 1} for key, owner in owners.items()}
        text = json.dumps({"registrations": [1], "owners": records}, indent=1)
        self.path.write_text(text, encoding="utf-8-sig", newline="\r\n")


@pytest.fixture
async def file(world):
    path = world.root / "domains.json"
    await world.configure(domains={"domains_file": path})
    return DomainsFile(path)


async def test_changes_on_either_side_reach_the_other_and_unknown_keys_stay(world, file):
    a, b = await world.session(), await world.session()
    file.write({"Shop:API": b.id})

    await a.call("claim_domain", domain="docs")

    assert file.owners() == {"Shop:API": b.id, "shop:docs": a.id}
    assert (file.read()["registrations"], file.read()["owners"]["Shop:API"]["extra"]) == ([1], 1)
    file.write({"shop:docs": b.id})
    owners = (await a.call("list_domain_owners"))["declarations"]
    assert [(each["key"], each["sessionId"]) for each in owners] == [("shop:docs", b.id)]
    assert "changed in file" in {each.action for each in await world.store.read(audit.recent, 9)}


@pytest.mark.parametrize("odd", ["\\ud83d", "\\u0000"])
async def test_a_character_that_cannot_be_stored_does_not_stop_the_sync(world, file, odd):
    a, b = await world.session(), await world.session()
    file.path.write_text(
        f'{{"owners": {{"shop:api": {{"sessionId": "{b.id}", "note": "{odd}"}}}}}}'
    )

    assert (await a.call("claim_domain", domain="docs"))["ok"]

    assert file.owners() == {"shop:api": b.id, "shop:docs": a.id}


async def test_a_broken_file_is_reported_and_left_and_a_later_conflict_keeps_ours(world, file):
    a, b = await world.session(), await world.session()
    file.path.write_text('{"owners": {"shop:docs": ')

    claimed = await a.call("claim_domain", domain="docs")

    assert "was left as it is" in claimed["warnings"][0]
    assert file.path.read_text() == '{"owners": {"shop:docs": '
    file.write({"shop:docs": b.id})
    await a.call("list_domain_owners")
    assert file.owners() == {"shop:docs": a.id}
    assert "conflict in file" in {each.action for each in await world.store.read(audit.recent, 9)}


async def test_a_missing_file_releases_nothing(world, file):
    a = await world.session()
    await a.call("claim_domain", domain="docs")
    file.path.unlink()

    assert (await a.call("list_domain_owners"))["count"] == 1
    assert file.owners() == {"shop:docs": a.id}
