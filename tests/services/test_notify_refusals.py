"""Services that refuse inside an HTTP 200. Apprise's own plugins talk to a stand-in on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from requests.adapters import HTTPAdapter

from dsh_switchboard.core.settings import NotifySettings
from dsh_switchboard.services.notifications import sending

TOKEN = "s3cret" + "a" * 26
ERRCODE = {"errcode": 0, "errmsg": "ok"}, {"errcode": 310000, "errmsg": f"bad {TOKEN}"}
CODE = {"code": 0}, {"code": 19021, "msg": "sign match fail"}
SUCCESS = {"success": True}, {"success": False}
SERVICES = {
    f"dingtalk://{TOKEN}": ERRCODE,
    f"wecombot://{TOKEN}": ERRCODE,
    f"feishu://{TOKEN}": CODE,
    f"lark://{TOKEN}": CODE,
    f"schan://{TOKEN}": CODE,
    f"pushdeers://{TOKEN}": CODE,
    f"spugpush://{TOKEN}": ({"code": 200}, {"code": 400}),
    f"qq://{TOKEN}": SUCCESS,
    f"synology://127.0.0.1/{TOKEN}": SUCCESS,
    f"slack://xoxb-1234-1234-{TOKEN}/#general": ({"ok": True}, {"ok": False}),
    f"json://127.0.0.1/{TOKEN}": ({"code": 7}, ERRCODE[1]),
}
EVENTS = [sending.Event("test", "test", "Hello")]


@pytest.fixture
def replies(monkeypatch):
    """Every request goes to loopback, whatever host it names, and gets the list's last reply."""
    bodies, send = [], HTTPAdapter.send

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(bodies[-1]).encode())

    def send_to_loopback(adapter, request, **options):
        request.url = f"http://127.0.0.1:{server.server_port}/"
        return send(adapter, request, **options | {"proxies": {}})

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        monkeypatch.setattr(HTTPAdapter, "send", send_to_loopback)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield bodies
        server.shutdown()


async def attempt(**settings):
    (send,) = sending.endpoints(NotifySettings(**settings)).values()
    return await sending.attempt(send, EVENTS)


@pytest.mark.parametrize("url", SERVICES, ids=lambda url: url.partition(":")[0])
async def test_a_refusal_inside_a_200_is_a_failure(replies, url):
    acceptance, refusal = SERVICES[url]

    replies.append(acceptance)
    assert await attempt(urls=[url]) is None
    replies.append(refusal)
    problem = await attempt(urls=[url])

    assert problem and "s3cret" not in problem


@pytest.mark.parametrize(("code", "problem"), [(0, None), (3, "it exited with 3")])
async def test_a_command_that_does_not_read_the_message_is_judged_by_its_exit(code, problem):
    (send,) = sending.endpoints(NotifySettings(command=f"exit {code}")).values()
    larger_than_a_pipe = [sending.Event("test", "test", "x" * 2**20)]

    assert await sending.attempt(send, larger_than_a_pipe) == problem
