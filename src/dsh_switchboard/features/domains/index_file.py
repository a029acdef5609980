"""Reads the index file (the setting `index_file`), where another tool labels sessions by domain.

A label is used as an address only if nobody has claimed the domain. The file is read at each use,
since it can change at any time.
"""

from dataclasses import dataclass, field

import anyio

from dsh_switchboard.core.foreign_json import read_json
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.sessions.roster import Session


@dataclass(frozen=True)
class Index:
    """The labels in the index file, or the reason why it could not be read."""

    labels: dict[str, str] = field(default_factory=dict)
    """The domain label of each session, by session id."""
    problem: str | None = None

    def labelled(self, sessions: list[Session], domain: str) -> list[Session]:
        """Return the sessions that are labelled with this domain, as `name` or `project:name`."""
        wanted = ownership.normal(domain)

        def names(session: Session) -> set[str]:
            label = ownership.normal(self.labels[session.id])
            return {label, label.rpartition(":")[2], f"{session.project}:{label}"}

        return [each for each in sessions if each.id in self.labels and wanted in names(each)]


async def read(settings: Settings) -> Index:
    path = settings.domains.index_file
    if path is None:
        return Index()
    try:
        document = read_json(await anyio.Path(path).read_bytes())
    except FileNotFoundError:
        return Index()
    except (OSError, ValueError) as error:
        return Index(problem=f"{path} cannot be read: {error}")
    # The file is `{"missions": [{"sessionId": ..., "domain": ...}, ...]}`.
    missions = document.get("missions") if isinstance(document, dict) else None
    if not isinstance(missions, list):
        return Index(problem=f"{path} has no list of missions.")
    labels = {}
    for mission in missions:
        match mission:
            case {"sessionId": str(session_id), "domain": str(label)} if label.strip():
                labels[session_id.strip()] = label.strip()
    return Index(labels)
