"""The models and modes tools through real dsh."""

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import HttpFailure, ToolCall

FLASH = {"provider": "scripted", "model": "deepseek-flash"}


def test_models_are_listed_ranked_and_called(dsh, model):
    me = dsh.session()
    model.script(
        lambda r: r.session_id is None, lambda r: HttpFailure(401) if "fail" in r.text else "译文"
    )
    history = [{"role": "human", "text": "Earlier"}, {"role": "assistant", "text": "Yes"}]

    catalog = me.call("list_models", session=me.id)
    answer = me.call("model_call", **FLASH, prompt="Translate", system="Be brief", history=history)
    failed = me.call("model_call", **FLASH, prompt="fail")

    assert catalog["routableProviders"] == ["scripted", "other"]
    assert catalog["session"]["lastUsed"]["model"] == catalog["default"]["model"]
    assert me.call("model_list")["byModel"]["mystery"] == ["scripted", "other"]
    assert me.call("model_taxonomy", model="deepseek-pro")["classify"]["tier"] == 2
    assert (answer["text"], answer["usage"]["outputTokens"]) == ("译文", 5)
    assert model.wait_for(lambda r: not r.session_id).text == "Be brief\nEarlier\nYes\nTranslate"
    assert (failed["finish"], failed["failure"]["code"]) == ("error", "AUTH")


def test_choices_reach_the_provider_and_outlive_a_restart(new_dsh, model):
    rules = "".join(f'{action} = "allow"\n' for action in ("model", "default_model", "preset"))
    dsh = new_dsh(config=f"[approval.rules]\n{rules}")
    me = dsh.session()

    chosen = me.call("set_model", provider="other", model="deepseek-pro", reasoningEffort="high")
    child = me.call("spawn_model_subagent", prompt="Go", **FLASH, reasoningEffort="low")["childId"]
    eventually(lambda: not me.call("session_find", query=child)["sessions"][0]["live"])
    default = me.call("set_default_model", provider="scripted", model="qwen-flash")
    switched = me.call("switch_mode", presetId="minimal")
    tools = model.requests(me.id)[-1].tools
    dsh.restart()

    assert (chosen["globalDefault"]["after"]["model"], default["verified"]) == (
        FLASH["model"],
        True,
    )
    assert (switched["switchedTo"], "subagent" in tools) == ("minimal", False)
    fresh = dsh.session()
    assert fresh.call("session_mode", sessionId=me.id) == {
        "ok": True,
        "sessionId": me.id,
        "live": False,
        "preset": "minimal",
    }
    assert fresh.call("model_route_status")["route"]["model"] == "qwen-flash"
    me.call("session_send", targetSessionId=child, text="Again", wake=True)
    last = model.requests(me.id)[-1]
    assert (last.provider, last.model, last.effort) == ("other", "deepseek-pro", "high")
    assert last.tools == tools
    eventually(lambda: len(model.requests(child)) == 2)
    for request in model.requests(child):
        assert (request.provider, request.model, request.effort) == (*FLASH.values(), "low")
        assert "subagent" in request.tools


def test_a_read_only_child_cannot_write(dsh, model, bubblewrap):
    me = dsh.session()
    write = ToolCall("bash", command="touch made", description="Write")
    model.script(lambda r: "Make a file" in r.new_text, lambda _: write)

    child = me.call("spawn_model_subagent", prompt="Make a file", sandbox="read-only")["childId"]

    result = model.wait_for(lambda request: request.session_id == child and request.results)
    assert "Read-only file system" in result.new_text
    assert not (me.cwd / "made").exists()


def test_a_plan_sends_requests_to_its_provider(new_dsh, model):
    me = new_dsh(config='[models]\nplan = "other"').session()
    eventually(lambda: me.call("model_route_status")["planRouted"])

    assert model.requests(me.id)[-1].provider == "other"
