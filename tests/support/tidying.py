"""Puts a host back in order after a test, so that the next test can use it."""

from dsh_switchboard.harness.driver import eventually
from tests.support.cli import Cli


def _listed_sessions(dsh):
    return dsh.api("session/list", {"_request": {}})["items"]


def _is_top_level(listed):
    return listed.get("origin") != "subagent"


def stop_sessions(dsh):
    """Press Stop in each running session, so that none makes a request during the next test."""
    for listed in _listed_sessions(dsh):
        if listed["running"] and _is_top_level(listed):
            dsh.open(listed["sessionId"]).cancel()


class SpareHost:
    """Lends one host to test after test, and replaces it whenever it cannot be put in order."""

    def __init__(self, start):
        self._start = start
        self._host = None

    def lend(self):
        if self._host is None:
            self._host = self._start()
            self._first_settings = self._settings()
            self._archived = set()
        return self._host

    def take_back(self):
        is_in_order = False
        try:
            is_in_order = self._host.running and self._tidy()
        finally:
            if not is_in_order:
                self.close()

    def close(self):
        if self._host is not None:
            self._host.close()
            self._host = None

    def _settings(self):
        files = (
            self._host.home / "config.toml",
            self._host.dsh_home / "profiles/web/cordis.patch.yml",
        )
        return [file.read_bytes() if file.exists() else None for file in files]

    def _tidy(self):
        """End the test's teams, halts and sessions, and return whether nothing else is left."""
        if self._settings() != self._first_settings:
            return False
        cli = Cli(self._host.environment())
        stop_sessions(self._host)
        leftovers = self._leftovers(cli)
        for row in leftovers:
            if row["kind"] == "team":
                cli.ok("team", "end", row["id"])
            elif row["kind"] == "pause" and row["scope"] == "global":
                cli.ok("resume", "all")
            elif row["kind"] == "pause":
                cli.ok("resume", row["key"], "--scope", row["scope"])
        self._archive_sessions()
        if leftovers:
            leftovers = self._leftovers(cli)
        return not leftovers and not cli.json("cap", "list")

    def _leftovers(self, cli):
        """Return the teams, pauses, approvals, domains and all else that is not a session."""
        return [row for row in cli.json("status") if row["kind"] != "session"]

    def _archive_sessions(self):
        """An archived session starts no turn, whatever mail, goal or schedule is left for it."""
        for listed in filter(_is_top_level, _listed_sessions(self._host)):
            if listed["sessionId"] not in self._archived:
                request = {"sessionId": listed["sessionId"], "stopActivity": True}
                self._host.api("workspace/archiveSession", {"request": request})
                self._archived.add(listed["sessionId"])
        eventually(lambda: not any(each["running"] for each in _listed_sessions(self._host)))
