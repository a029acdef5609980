"""The tools for lessons: fixes that one session records, with evidence, for others to find.

The tools' names call a lesson a "plasmid". A gap, which is a report of a missing tool or step, is
stored and searched in the same way.
"""

from dsh_switchboard.features.lessons import finding, hints, submitting
from dsh_switchboard.host.sessions import Connected
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "lessons",
    [
        submitting.plasmid_submit,
        finding.plasmid_search,
        finding.plasmid_get,
        finding.plasmid_report,
        submitting.gap_report,
    ],
    handlers={Connected: hints.push},
)
