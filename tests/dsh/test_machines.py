"""Two real hosts that share nothing but a PostgreSQL server."""

import signal
from contextlib import contextmanager

import pytest

from benchmarks.postgres import PASSWORD, PostgresServer
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_authority import PRO, pending
from tests.dsh.test_lessons import LESSON
from tests.dsh.test_mail import mail_of
from tests.support.cli import Cli
from tests.support.halts import is_parked
from tests.support.plugins import write_plugin


@pytest.fixture
def machines(new_dsh, postgres):
    @contextmanager
    def on(url):
        def start(name):
            named = {"DSH_SWITCHBOARD_DB": f"{url}?application_name={name}"}
            config = f'machine = "{name}"\n[approval.rules]\nplugin = "allow"'
            return new_dsh(config=config, env=named)

        hosts = start("laptop"), start("server")
        yield hosts
        for host in hosts:
            host.close()
            assert PASSWORD not in host.output + (host.home / "switchboard.log").read_text()

    return on


def test_two_machines_work_as_one(machines, postgres_url, model, scratch, bubblewrap):
    with machines(postgres_url) as (laptop, server):
        a, b = laptop.session(), server.session()
        b.call("claim_domain", domain="shop:api")
        assert {each["machine"] for each in a.call("session_list")["sessions"]} == {
            "laptop",
            "server",
        }
        assert a.call("send_to_domain", target="api", message="Hello")["delivered"]

        claiming = a.start_call("claim_domain", domain="shop:api", force=True)
        Cli(server.environment()).ok("approve", *eventually(lambda: pending(server, a.id)))
        assert claiming.result(60)["standDown"]["to"] == b.id

        filed = a.call("plasmid_submit", evidence=[f"{b.id}:0"], **LESSON)
        assert b.call("plasmid_search", query="锁文件")["results"][0]["id"] == filed["id"]
        assert a.call("session_read", sessionId=b.id)["reason"] == "logs-not-shared"
        assert PASSWORD not in a.call("bash", command="env", description="Environment")["text"]
        assert a.call("dev_inject_plugin", dir=write_plugin(scratch / "plugin", "hi"))["ok"]

        server.terminate()
        assert a.call("set_model", target=b.id, **PRO)["reason"] == "host-offline"
        (server.home / "config.toml").write_text(
            'machine = "server"\n[sessions]\nshare_logs = true'
        )
        server.start()
        assert a.call("session_read", sessionId=b.id)["total"]
        low = PRO | {"model": "deepseek-flash", "reasoningEffort": "low"}
        assert a.call("set_model", target=b.id, **low)["verified"]
        b.prompt("Hello")
        assert (model.requests(b.id)[-1].effort, "greet" in model.requests(b.id)[-1].tools) == (
            "low",
            False,
        )


def test_an_outage_loses_nothing_and_lifts_no_halt(machines, model):
    with PostgresServer(durable=False) as database, machines(database.url) as (laptop, server):
        a, b, worker = laptop.session(), server.session(), server.session()
        a.call("session_list")

        def burst(name):
            calls = [
                ToolCall("session_send", targetSessionId=b.id, text=f"{name}{n}") for n in range(30)
            ]
            model.script(a.id, lambda request: calls if name in request.inputs else None)
            a.prompt(name, wait=False)
            eventually(lambda: f"{name}0" in mail_of(b))

        burst("cut")
        database.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = 'server'"
        )
        a.wait_idle()
        burst("crash")
        database.stop(signal.SIGQUIT)
        assert a.call("message_status")["reason"] == "store-unavailable"
        database.start()

        results = [result for request in model.requests(a.id) for result in request.results]
        acknowledged = {each["messageId"] for each in results if each.get("messageId")}

        def arrived():
            return [
                event["data"]["source"].get("switchboardId") for event in b.events("user/message")
            ]

        eventually(lambda: acknowledged <= set(arrived()))
        assert len(acknowledged) >= 30
        assert len(set(mail_of(b))) == len(mail_of(b))

        model.script(worker.id, lambda request: ToolCall("session_find", query=str(request.at)))
        worker.prompt("Work", wait=False)
        model.wait_for(worker.id)
        assert a.command("/pause all --halt")["text"].startswith("Halted everything.")
        eventually(lambda: not a.call("session_find", query=worker.id)["sessions"][0]["running"])
        database.stop()
        made = len(model.requests(worker.id))
        assert (
            a.call("session_send", targetSessionId=worker.id, text="x")["reason"]
            == "store-unavailable"
        )
        database.start()
        assert a.call("session_send", targetSessionId=worker.id, text="x")["pausedScopes"] == [
            "global"
        ]
        assert len(model.requests(worker.id)) == made
        a.command("/resume all")
        eventually(lambda: len(model.requests(worker.id)) > made)

        database.stop()
        assert "not saved" in b.command("/pause all --halt")["text"]
        eventually(lambda: is_parked(worker))
        database.start()
        eventually(lambda: "halted" in a.command("/switchboard")["text"])
