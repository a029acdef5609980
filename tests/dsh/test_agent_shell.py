"""The command line in the shell of a session in real dsh."""

import shlex

from tests.support.cli import Cli
from tests.support.dsh import SWITCHBOARD


def test_even_with_full_access_a_session_reads_but_is_not_the_person(dsh):
    session, cli = dsh.session(), Cli(dsh.environment())
    session.set_permission("danger-full-access")
    bare = f"env -i DSH_SWITCHBOARD_HOME={shlex.quote(str(dsh.home))} {shlex.join(SWITCHBOARD)}"

    def run(line):
        return str(session.call("bash", command=f"exec {bare} {line}", description="Run"))

    assert "refused in dsh" in run(f"cap set {session.id} --usd 1")
    assert session.id in run("status --json")
    assert session.id not in cli.ok("cap", "list", "--json")
