"""Calls a forge's API through `gh api` or `glab api`, which hold the person's login."""

import json
import re
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlencode

from dsh_switchboard.admin.forges import programs
from dsh_switchboard.admin.forges.target import Client
from dsh_switchboard.core.clock import SECOND_MS, local
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program
from dsh_switchboard.core.text import one_line

PATIENCE_SECONDS = 90
"""How long one request waits for a rate limit to pass, in all."""
_REQUEST_SECONDS = 60
_UNSTATED_WAIT_SECONDS = 60
_ATTEMPTS = 4
_MOST_PAGES = 100
_STATUS = re.compile(r"HTTP/\S+ (\d{3})")
_GH_HAS_NO_LOGIN = 4
_TOKENS = {"gh": "GH_TOKEN", "glab": "GITLAB_TOKEN"}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict[str, str]
    body: Any
    """The JSON that was answered, or None if it was something else."""

    @property
    def complaint(self) -> str:
        body = self.body if isinstance(self.body, dict) else {}
        parts = [body.get(key) for key in ("message", "errors", "error", "error_description")]
        flat = [each for part in parts for each in (part if isinstance(part, list) else [part])]
        said = [each.get("message", each) if isinstance(each, dict) else each for each in flat]
        words = ": ".join(str(each) for each in said if each) or f"HTTP {self.status}"
        return one_line(words, 300).rstrip(".")

    @property
    def seconds_to_wait(self) -> int | None:
        """The time until a rate limit passes, or None if the answer is not about one."""
        after = self.headers.get("retry-after", "")
        is_limit = self.status == 403 and (after or "rate limit" in self.complaint.lower())
        if not (is_limit or self.status == 429):
            return None
        if after.isdecimal():
            return int(after)
        for prefix in ("x-ratelimit", "ratelimit"):
            reset = self.headers.get(f"{prefix}-reset", "")
            if reset.isdecimal() and self.headers.get(f"{prefix}-remaining", "0") == "0":
                return max(int(reset) - int(time.time()), 0) + 1
        return _UNSTATED_WAIT_SECONDS


def program_of(client: Client) -> str:
    if found := own_program(client):
        return found
    message = _(
        "{client} is not installed. Install it, and log in with `{client} auth login`.",
        client=client,
    )
    raise Refusal("forge-client-missing", message)


@dataclass(frozen=True)
class Api:
    client: Client
    host: str

    def call(self, method: str, path: str, what: str, body: object = None) -> Any:
        """Return the answer's JSON, or refuse. `what` is the purpose, as in "read issue 12"."""
        return self._answer(method, path, what, body).body

    def pages(self, path: str, what: str, query: Mapping[str, str]) -> Iterator[Any]:
        """Yield the entries of a listing, and ask for each page only when it is needed."""
        for page in range(1, _MOST_PAGES + 1):
            asked = f"{path}?{urlencode({**query, 'per_page': 100, 'page': page})}"
            answer = self._answer("GET", asked, what, None)
            yield from answer.body
            has_next = 'rel="next"' in answer.headers.get("link", "")
            if not (has_next or answer.headers.get("x-next-page")):
                return

    def _answer(self, method: str, path: str, what: str, body: object) -> Answer:
        patience = PATIENCE_SECONDS
        for attempt in count(1):
            answer = self._ask(method, path, what, body)
            wait = answer.seconds_to_wait
            if wait is None:
                break
            if wait > patience or attempt == _ATTEMPTS:
                until = local(int(time.time() + min(wait, 10**7)) * SECOND_MS)
                raise Refusal(
                    "forge-rate-limited",
                    _(
                        "{host} has a rate limit, and would not {what}. Try again after {until}.",
                        host=self.host,
                        what=what,
                        until=f"{until:%H:%M:%S}",
                    ),
                )
            print(
                _(
                    "Waiting {seconds} s for the rate limit of {host}.",
                    seconds=wait,
                    host=self.host,
                ),
                file=sys.stderr,
            )
            time.sleep(wait)
            patience -= wait
        if answer.status >= 300 or answer.body is None:
            raise self._failure(method, what, answer)
        return answer

    def _ask(self, method: str, path: str, what: str, body: object) -> Answer:
        words = [program_of(self.client), "api", "--hostname", self.host, "--include"]
        words += ["--method", method]
        with programs.private_folder() as folder:
            if body is not None:
                (folder / "body.json").write_text(json.dumps(body), encoding="ascii")
                words += ["--header", "Content-Type: application/json", "--input", "body.json"]
            # Both clients run git, and `glab` also reads settings of its own in a repository.
            alone = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
            ran = programs.run([*words, path], folder, seconds=_REQUEST_SECONDS, variables=alone)
        head, _gap, rest = ran.output.replace("\r\n", "\n").partition("\n\n")
        if status := _STATUS.match(head):
            fields = (line.partition(":") for line in head.split("\n")[1:])
            headers = {name.lower(): value.strip() for name, _colon, value in fields}
            return Answer(int(status[1]), headers, _json_in(rest))
        if ran.code == _GH_HAS_NO_LOGIN and self.client == "gh":
            raise self.no_login()
        raise self._unreachable(method, what, ran.complaint)

    def no_login(self) -> Refusal:
        return Refusal(
            "forge-denied",
            _(
                "{client} is not logged in to {host}. Run `{client} auth login --hostname "
                "{host}`, or set {variable}.",
                client=self.client,
                host=self.host,
                variable=_TOKENS[self.client],
            ),
        )

    def _unreachable(self, method: str, what: str, why: str) -> Refusal | OutcomeUnknown:
        message = _(
            "{host} gave no usable answer when asked to {what}: {why}. Try again later.",
            host=self.host,
            what=what,
            why=why,
        )
        if method == "GET":
            return Refusal("forge-unreachable", message)
        return OutcomeUnknown("forge-unreachable", message)

    def _failure(self, method: str, what: str, answer: Answer) -> Refusal | OutcomeUnknown:
        if answer.status == 401:
            return self.no_login()
        if not 400 <= answer.status < 500:
            return self._unreachable(method, what, answer.complaint)
        said = _(
            "{host} would not {what}: {complaint}.",
            host=self.host,
            what=what,
            complaint=answer.complaint,
        )
        rights = _(
            "Check what your login may do there, with `{client} auth status`.", client=self.client
        )
        if answer.status in (404, 410):
            return Refusal(
                "not-found", _("{said} It does not exist, or your login cannot see it.", said=said)
            )
        if answer.status == 403:
            return Refusal("forge-denied", f"{said} {rights}")
        return Refusal("forge-denied", said)


def _json_in(text: str) -> Any:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text.lstrip())[0]
    except ValueError:
        return None
