"""The `forge` fixture: a stand-in on loopback for GitHub or GitLab, for the real `gh` and `glab`.

It follows their documented APIs as far as Switchboard uses them. Its repositories are real, bare
ones, which git reaches by `insteadOf`. The clients get it as their proxy too, so reach no other.
"""

import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.repositories import Checkout

INSTALLED = Path(__file__).parents[2] / ".venv" / "forge-clients" / "bin"
CLIENTS = {"gh": INSTALLED / "gh", "old gh": Path("/usr/bin/gh"), "glab": INSTALLED / "glab"}
TOKEN = "stand-in-login"
PROJECTS = {"acme/shop": 1, "me/shop": 2, "stranger/shop": 3}
NO_DRAFTS = "Draft pull requests are not supported in this repository."


def installed(program):
    if not (program and Path(program).exists()):
        pytest.skip("Run .ci/install-forge-clients.")
    return program


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        token = (
            self.headers["Private-Token"] or (self.headers["Authorization"] or " ").split(" ")[1]
        )
        status, content, headers = self.server.forge.serve(
            self.command, url.path.removeprefix("/api/v4"), dict(parse_qsl(url.query)), body, token
        )
        data = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = answer

    def log_message(self, *_):
        pass


class Forge:
    def __init__(self, root, client):
        self.root, self.is_github = root, client != "glab"
        self.host = "github.localhost" if self.is_github else "gitlab.localhost"
        self.issues, self.pulls, self.requests, self.faults = {}, [], [], []
        self.page_size, self.has_drafts, self.token = 100, True, TOKEN
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.forge = self
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.environment = self._configure(installed(CLIENTS[client]))

    def _configure(self, program):
        address = f"127.0.0.1:{self.server.server_port}"
        glab_host = (
            f"gitlab.localhost: {{token: {TOKEN}, api_host: '{address}', api_protocol: http}}"
        )
        files = {
            "gh/config.yml": "version: '1'\ntelemetry: disabled\n",
            "gh/hosts.yml": f"github.localhost:\n  user: me\n  oauth_token: {TOKEN}\n",
            "glab/config.yml": f"check_update: false\ntelemetry: false\nhosts:\n  {glab_host}\n",
            "gitconfig": f'[url "{self.root}/"]\n\tinsteadOf = https://{self.host}/\n',
        }
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).touch(mode=0o600)
            (self.root / name).write_text(text, encoding="utf-8")
        (self.root / "bin").mkdir()
        (self.root / "bin" / program.name).symlink_to(program)
        proxies = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
        tokens = ("GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN")
        return {
            **dict.fromkeys(proxies, f"http://{address}"),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
            **dict.fromkeys((*tokens, "GITHUB_STEP_SUMMARY", "GITHUB_ACTIONS"), ""),
            "GH_HOST" if self.is_github else "GITLAB_HOST": self.host,
            "PATH": f"{self.root / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.root),
            "GH_CONFIG_DIR": str(self.root / "gh"),
            "GLAB_CONFIG_DIR": str(self.root / "glab"),
            "GIT_CONFIG_GLOBAL": str(self.root / "gitconfig"),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={os.devnull}",
            "GH_TELEMETRY": "0",
            "GLAB_SEND_TELEMETRY": "false",
            "DO_NOT_TRACK": "1",
        }

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def bare(self, path="acme/shop"):
        return Checkout(self.root / f"{path}.git")

    def host_copy_of(self, checkout, path="acme/shop", remote="origin"):
        """Give a checkout a remote here, which has all that the checkout has now."""
        checkout.git("clone", "--quiet", "--bare", "--template=", ".", self.bare(path).path)
        checkout.git("remote", "add", remote, f"https://{self.host}/{path}.git")
        checkout.git("update-ref", f"refs/remotes/{remote}/main", "main")
        return self.bare(path)

    def set_personal(self, key, value):
        subprocess.run(["git", "config", "--file", self.root / "gitconfig", key, value], check=True)

    def add_issue(self, number, title, text="", labels=("agents",), **more):
        issue = {"title": title, "text": text, "labels": list(labels), "is_open": True}
        self.issues[number] = issue | more

    def add_pull(self, branch, title, text, source="acme/shop", base="main", draft=False):
        pull = {"branch": branch, "title": title, "text": text, "source": source, "base": base}
        self.pulls.append(pull | {"number": 101 + len(self.pulls), "state": "open", "draft": draft})
        return self.pulls[-1]

    def url_of(self, pull):
        kind = "pull" if self.is_github else "-/merge_requests"
        return f"https://{self.host}/acme/shop/{kind}/{pull['number']}"

    def fail(self, request, status, message, times=1, **headers):
        """Give this answer to the next requests that match, as in `POST .*/pulls`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.faults += [(request, (status, {"message": message}, headers))] * times

    def serve(self, method, path, query, body, token):
        request = f"{method} {path}"
        self.requests.append(request)
        for fault in self.faults:
            if re.match(fault[0], request):
                self.faults.remove(fault)
                return fault[1]
        if token != self.token:
            return 401, {"message": "Bad credentials"}, {}
        if request == "GET /user" and not self.is_github:  # A workflow's token is no user's.
            return 200, {"username": "me"}, {}
        if request == "POST /graphql":
            return 200, self._mutate(body), {}
        found = re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|projects/([^/]+))/?(\w*)/?(\d*)", path)
        project = found and unquote(found[1] or found[2]).lower()
        if project not in PROJECTS:
            return 404, {"message": "Not Found"}, {}
        status, content = self._route(method, project, found[3], int(found[4] or 0), query, body)
        return self._page(content, query) if isinstance(content, list) else (status, content, {})

    def _page(self, entries, query):
        size, page = min(int(query.get("per_page", 20)), self.page_size), int(query.get("page", 1))
        headers = {}
        if len(entries) > size * page:
            link = {"Link": f'<https://{self.host}/?page={page + 1}>; rel="next"'}
            headers = link if self.is_github else {"X-Next-Page": page + 1}
        return 200, entries[size * (page - 1) : size * page], headers

    def _route(self, method, project, kind, number, query, body):
        if not kind:
            name = "full_name" if self.is_github else "path_with_namespace"
            return 200, {name: project, "id": PROJECTS[project], "default_branch": "main"}
        if kind == "labels":
            names = {name for issue in self.issues.values() for name in issue["labels"]}
            return 200, [
                {"name": each} for each in names if query["search"].lower() in each.lower()
            ]
        if kind == "issues" and number:
            is_known = number in self.issues
            return (200, self._issue(number)) if is_known else (404, {"message": "Not Found"})
        if kind == "issues":
            same = str.lower if self.is_github else str
            return 200, [
                self._issue(number)
                for number, issue in sorted(self.issues.items())
                if issue["is_open"] and same(query["labels"]) in map(same, issue["labels"])
            ]
        if method == "GET":
            return 200, [self._pull(each) for each in self.pulls[::-1] if self._fits(each, query)]
        text = body["body" if self.is_github else "description"]
        if len(text) > (65_536 if self.is_github else 2**20) or len(body["title"]) > 255:
            return 422, {"message": "Validation Failed", "errors": [{"message": "It is too long"}]}
        if method == "POST":
            return self._open(project, body, text)
        pull = self.pulls[number - 101]
        pull.update(title=body["title"], text=text)
        return 200, self._pull(pull)

    def _fits(self, pull, query):
        head = f"{pull['source'].split('/')[0]}:{pull['branch']}"
        has_branch = query.get("source_branch", pull["branch"]) == pull["branch"]
        has_state = query["state"] == "all" or pull["state"] == "open"
        return query.get("head", head) == head and has_branch and has_state

    def _open(self, project, body, text):
        if self.is_github:
            owner, branch = body["head"].split(":")
            source, into, base = f"{owner}/shop", PROJECTS[project], body["base"]
        else:
            source, branch, base = project, body["source_branch"], body["target_branch"]
            into = body.get("target_project_id", PROJECTS[project])
        problem = None
        if into != PROJECTS["acme/shop"] or not self.bare(source).git("branch", "--list", branch):
            problem = "The head or the base is invalid"
        elif any(
            (p["source"], p["branch"], p["state"]) == (source, branch, "open") for p in self.pulls
        ):
            problem = "A pull request already exists"
        elif body.get("draft") and not self.has_drafts:
            problem = NO_DRAFTS
        if problem:
            return 422, {"message": "Validation Failed", "errors": [{"message": problem}]}
        pull = self.add_pull(branch, body["title"], text, source, base, body.get("draft", False))
        return 201, self._pull(pull)

    def _mutate(self, body):
        is_draft = "convertPullRequestToDraft" in body["query"]
        if is_draft and not self.has_drafts:
            return {"errors": [{"message": NO_DRAFTS}]}
        self.pulls[int(body["variables"]["id"].removeprefix("PR_")) - 101]["draft"] = is_draft
        return {"data": {}}

    def _issue(self, number):
        issue = self.issues[number]
        if not self.is_github:
            return {
                "iid": number,
                "title": issue["title"],
                "description": issue["text"] or None,
                "state": "opened" if issue["is_open"] else "closed",
                "labels": issue["labels"],
                "author": {"username": "stranger"},
                "confidential": issue.get("is_confidential", False),
            }
        return {
            "number": number,
            "title": issue["title"],
            "body": issue["text"] or None,
            "state": "open" if issue["is_open"] else "closed",
            "user": {"login": "stranger"},
            "html_url": f"https://{self.host}/{issue.get('now_in', 'acme/shop')}/issues/{number}",
            **({"pull_request": {}} if issue.get("is_pull") else {}),
        }

    def _pull(self, pull):
        if pull["state"] == "open":
            tip = ("rev-parse", "--verify", "--quiet", pull["branch"])
            pull["commit"] = self.bare(pull["source"]).git(*tip, check=False)
        if not self.is_github:
            pull["draft"] = bool(re.match(r"(?i)draft:|\[draft\]|\(draft\)", pull["title"]))
            return {
                "iid": pull["number"],
                "web_url": self.url_of(pull),
                "state": "opened" if pull["state"] == "open" else pull["state"],
                "draft": pull["draft"],
                "description": pull["text"],
                "sha": pull.get("commit"),
                "source_project_id": PROJECTS[pull["source"]],
            }
        return {
            "number": pull["number"],
            "node_id": f"PR_{pull['number']}",
            "html_url": self.url_of(pull),
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull["state"] == "merged" else None,
            "draft": pull["draft"],
            "body": pull["text"],
            "head": {"sha": pull.get("commit", ""), "repo": {"full_name": pull["source"]}},
        }


@pytest.fixture
def forge(request, tmp_path, monkeypatch):
    """Debian's `gh`, or the client that the test is parametrised with. This process uses it too."""
    installed(shutil.which("git-lfs"))
    made = Forge(tmp_path / "forge", getattr(request, "param", "old gh"))
    for name, value in made.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(tmp_path / "home"))
    yield made
    made.close()


def with_clients(*clients):
    return pytest.mark.parametrize("forge", clients, indirect=True)
