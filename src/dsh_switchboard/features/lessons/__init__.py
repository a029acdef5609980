"""Lessons: what one session learned, with evidence, for the next one to find."""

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
