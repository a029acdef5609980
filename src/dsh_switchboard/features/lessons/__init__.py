"""The tools for lessons: fixes that one session records, with evidence, for others to find.

The tools' names call a lesson a "plasmid". A gap, which is a report of a missing tool or step, is
stored and searched in the same way.
"""

from dsh_switchboard.features.lessons import hints, search_tools, submit_tools
from dsh_switchboard.host.sessions import Connected
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "lessons",
    [
        submit_tools.plasmid_submit,
        search_tools.plasmid_search,
        search_tools.plasmid_get,
        search_tools.plasmid_report,
        submit_tools.gap_report,
    ],
    handlers={Connected: hints.push},
)
