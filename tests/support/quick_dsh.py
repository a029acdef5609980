"""A real dsh that starts in half the time, for the many tests that need a host of their own."""

import functools
import re
import subprocess
import tempfile
from pathlib import Path

from dsh_switchboard.core import launcher
from dsh_switchboard.harness.driver import Dsh, offline_environment

# With no configuration, the plugin of a run's own dsh only makes the first session start sooner.
_ADDON_LOADER = {"id": "addon-loader", "name": str(launcher.SHIM / "own_dsh.mjs")}

# No test host needs to watch its files for changes, fetch from the web or develop dsh itself.
_UNUSED_ROWS = ("harness-dev-context", "hmr", "image-offload", "preset-cordis", "web-fetch-http")
# With the rows whose ids start with `ui-`, these serve only dsh's page or a DeepSeek account.
_ROWS_FOR_THE_PAGE = {
    "account-controller",
    "client-hmr",
    "command-feedback",
    "cordis-client-runner",
    "cordis-host-runner",
    "cordis-inspect-providers",
    "deepseek-account",
    "deepseek-llm-api-extensions",
    "directory-picker",
    "file-reference-local",
    "job-controller",
    "locale",
    "message-feedback",
    "modules",
    "open-in-app",
    "otel",
    "plugin-inventory",
    "plugin-manager",
    "plugin-package-inventory-deepseek",
    "resources",
    "session-log-deepseek",
    "session-log-download",
    "session-reference",
    "session-stats",
    "session-turn-outline",
    "shortcuts",
    "terminal-controller",
    "workspace-changes",
    "workspace-files",
}
# These parts of the page are megabytes of script, and the board has nothing to do with them.
_HEAVY_PANELS = (
    "ui-cordis",
    "ui-deliverables",
    "ui-plugin-manager",
    "ui-settings-account",
    "ui-settings-plugin-inventory",
    "ui-sidebar-documentpreview",
    "ui-sidebar-files",
    "ui-sidebar-terminal",
    "ui-trajectory",
)


@functools.cache
def _all_rows_for_the_page():
    with tempfile.TemporaryDirectory() as dsh_home:
        profile = subprocess.check_output(
            [launcher.dsh_executable(), "web", "--dump-config"],
            env=offline_environment(Path(dsh_home)),
            encoding="utf-8",
        )
    ids = re.findall(r"^- id: (\S+)", profile, re.MULTILINE)
    return [id_ for id_ in ids if id_.startswith("ui-") or id_ in _ROWS_FOR_THE_PAGE]


class QuickDsh(Dsh):
    """A host whose sidecars come from `forks`, and which serves dsh's page only if asked."""

    def __init__(self, model, home, *, forks, has_page=False, **options):
        super().__init__(model, home, **options)
        self._forks = forks
        self._has_page = has_page

    def rows(self):
        (shim,) = launcher.shim_row(self.home)["insert"]
        forked = {"id": shim["id"], "config": shim["config"] | {"command": self._forks.command}}
        unused = _HEAVY_PANELS if self._has_page else _all_rows_for_the_page()
        left_out = [{"id": id_, "disabled": True} for id_ in (*_UNUSED_ROWS, *unused)]
        return [forked, {"insert": [_ADDON_LOADER]}, *left_out, *super().rows()]

    def _sidecar_behind(self, child):
        return self._forks.sidecar_behind(child.pid)
