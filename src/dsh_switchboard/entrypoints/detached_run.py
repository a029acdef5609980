"""The process behind `switchboard run --detach`. It reads its order from standard input.

It exits with 0 once it has recorded how the run ended, and has published it if that is ordered.
Otherwise it prints why it could not.
"""

import sys

from dsh_switchboard.admin.runs import folders
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.entrypoints import agent_commands
from dsh_switchboard.entrypoints.cli import authority, run_flow
from dsh_switchboard.entrypoints.cli.run_view import View


def main() -> None:
    order = Order.model_validate_json(sys.stdin.buffer.read())
    view = View(to_stderr=False)
    try:
        if shell := authority.current_agent():
            raise Refusal("agent-shell", agent_commands.refusal(shell.agent))
        settings = load_settings()
        folder = folders.of(settings, order.key)
        language = order.language or authority.language_of_a_run()
        with speaking(language), folders.lock(folder) as is_ours:
            if not is_ours:
                raise Refusal(
                    "already-running", _("Another command has started this plan meanwhile.")
                )
            outcome = run_flow.carry_out(order, view, run_flow.Manner(), waits_for_person=True)
        if outcome.has_failed_to_publish:
            sys.exit(1)
    except SwitchboardError as error:
        view.say(error.message)
        sys.exit(1)


if __name__ == "__main__":
    main()
