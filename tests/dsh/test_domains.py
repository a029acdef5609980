"""Domains and pauses through real dsh."""

from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_mail import mail_of


def test_a_domain_from_claim_to_release(dsh, model):
    lead, owner = dsh.session(), dsh.session()
    key = owner.call("claim_domain", domain="docs")["key"]

    assert lead.call("set_domain_state", state="paused", domain=key)["changed"]
    mistake, kept = (lead.call("send_to_domain", target=key, message=text) for text in "ab")
    assert lead.call("withdraw_domain_message", id=mistake["queue"]["id"])["ok"]
    assert owner.call("list_domain_sessions")["self"]["state"] == "在线·已暂停"
    assert (kept["queued"], mail_of(owner)) == (True, [])
    assert lead.call("set_domain_state", state="active", domain=key)["drain"]["delivered"] == 1
    eventually(lambda: mail_of(owner) == ["b"])
    assert owner.call("release_domain", domain="docs")["stateCode"] == "terminated"
    assert key not in {each["key"] for each in lead.call("list_domain_owners")["declarations"]}


def test_a_domain_session_keeps_its_cheap_model_when_it_is_woken(new_dsh, model):
    dsh = new_dsh()
    lead = dsh.session()
    lead.select_model("deepseek-pro")
    cheap = {"provider": "scripted", "model": "deepseek-flash", "reasoningEffort": "low"}
    arguments = {"domain": "docs", "task": "Write", "claim": True, "model": cheap}

    created = lead.call("create_domain_session", permissionPreset="read-only", **arguments)

    new = dsh.open(created["sessionId"])
    first = model.wait_for(new.id)
    assert (first.model, first.effort) == ("deepseek-flash", "low")
    assert (created["workspace"]["attached"], created["pinned"]["ok"]) == (True, True)
    assert "read-only" in str(new.projections()["permissions"]["currentValue"])
    assert lead.call("create_domain_session", **arguments)["existed"]
    new.wait_idle()
    dsh.restart()
    assert lead.call("send_to_domain", target="docs", message="More", wake=True)["woken"]
    woken = model.wait_for(lambda r: r.session_id == new.id and "\nMore\n" in r.new_text)
    assert (woken.model, woken.effort) == ("deepseek-flash", "low")
