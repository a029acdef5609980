"""Imports dsh-domain-bridge's settings, domain owners, pauses and queued mail.

Here that plugin is called the bridge. Each `Record` has the shape of one of its files or entries.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, Field
from sqlalchemy import select

from dsh_switchboard.admin.importer import mail
from dsh_switchboard.admin.importer.reading import Id, Item, Moment, Reader, Record
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, fold
from dsh_switchboard.services.agents.delegation.rights import SANDBOXES
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.sessions import projects, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions

_FILE_NAME_BYTES = 255


class Model(Record):
    """The model that the bridge gives to the sessions that it creates."""

    provider: Id
    model: Id
    reasoning_effort: str | None = None


def _usable_path(text: str) -> str:
    try:
        path = Path(text).expanduser()
    except RuntimeError:
        raise ValueError(_("starts in the home of an unknown user")) from None
    if "\0" in text or any(len(part.encode()) > _FILE_NAME_BYTES for part in path.parts):
        raise ValueError(_("is not a path"))
    return text


_Path = Annotated[str, Field(max_length=1000), AfterValidator(_usable_path)]


class Config(Record):
    """The bridge's settings. An empty string means the default."""

    index_file: _Path = ""
    domains_file: _Path = ""
    state_dir: _Path = ""
    owner_cli: str = ""
    """A script that the bridge ran to change an owner. We only ask whether one is set."""
    domain_session_preset: str = ""
    """The preset of the sessions that it creates. One that names a sandbox is carried over."""
    domain_session_model: Model | None = None


class Owners(Record):
    """The bridge's `domains.json`, with a raw `Owner` under each domain's key."""

    owners: dict[str, Any]
    registrations: Any = None
    """A key that only later versions of the bridge write. We only report that it is there."""


class Owner(Record):
    session_id: Id
    since: Moment | None = None
    by: str | None = None
    note: str | None = None


class State(Record):
    """A file in the bridge's `state/domains`: a pause, or the record that a domain was released."""

    scope: pauses.Scope = "domain"
    key: Id
    paused: bool = False
    paused_at: Moment | None = None
    paused_by: Id = PERSON
    note: str | None = None
    terminated_at: Moment | None = None
    """When the domain was released, which the bridge calls terminated."""
    terminated_by: str | None = None


class _PatchLoader(yaml.BaseLoader):
    """A YAML loader that keeps every scalar as text, so `off` stays a word, and skips `!!js`."""


_PatchLoader.add_constructor("tag:yaml.org,2002:js", lambda loader, node: None)


@dataclass(frozen=True)
class Bridge:
    """An installation of the bridge: its folder, and its settings."""

    home: Path
    config: Config

    @classmethod
    def find(cls, reader: Reader, dsh_home: Path) -> "Bridge":
        """Find the bridge's folder, and merge its settings.

        dsh's patch files win over the bridge's config.json, and that wins over the environment.
        """
        home = Path(
            os.environ.get("DSH_DOMAIN_BRIDGE_HOME") or "~/.dsh/dsh-domain-bridge"
        ).expanduser()
        environment = {
            "indexFile": os.environ.get("DSH_DOMAIN_BRIDGE_INDEX"),
            "domainsFile": os.environ.get("DSH_DOMAIN_BRIDGE_DOMAINS"),
            "ownerCli": os.environ.get("DSH_DOMAIN_BRIDGE_OWNER_CLI"),
        }
        layers = [
            reader.record(environment, Config, _("the environment")),
            reader.document(home / "config.json", Config),
        ]
        for patch in (
            *sorted(dsh_home.glob("profiles/*/cordis.patch.yml")),
            dsh_home / "cordis.patch.yml",
        ):
            layers += [reader.record(raw, Config, str(patch)) for raw in _configs_in(reader, patch)]
        values: dict[str, Any] = {}
        for layer in filter(None, layers):
            # A record yields its fields. An empty one does not override an earlier layer's.
            values |= {key: value for key, value in layer if value}
        return cls(home, Config().model_copy(update=values))

    def _path(self, configured: str, default: str) -> Path:
        return (self.home / Path(configured or default).expanduser()).absolute()

    def items(self, reader: Reader) -> Iterator[Item]:
        """Yield the owners, then the pauses and releases, and then the mail from the oldest."""
        path = self._path(self.config.domains_file, "domains.json")
        document = reader.document(path, Owners)
        if document and document.registrations:
            reader.notes.append(
                _("{path} has registrations, from a later version. They are left out.", path=path)
            )
        owners = document.owners if document else {}
        for key, raw in owners.items():
            where = _("{path}, record {key}", path=path, key=key)
            if owner := reader.record(raw, Owner, where):
                yield Item("domains", key, where, partial(_import_owner, key=key, old=owner))
        state = self._path(self.config.state_dir, "state")
        for path in sorted(state.glob("domains/*.json")):
            old = reader.document(path, State)
            if old and (old.paused or old.terminated_at):
                yield Item(
                    "domain states",
                    f"{old.scope}:{old.key}",
                    str(path),
                    partial(_import_state, old=old),
                )
        lines = (
            line
            for path in sorted(state.glob("inbox/*.jsonl"))
            for line in reader.lines(path, mail.BridgeMessage)
        )
        for message, where in sorted(lines, key=lambda line: line[0].at):
            yield mail.from_bridge(message, where)

    def settings(self) -> dict[str, str]:
        """Return the keys for our `[domains]` section, with their values in TOML."""
        config = self.config
        found = {}
        index = self._path(config.index_file, "registry.json")
        if config.index_file or index.exists():
            found["index_file"] = compact_json(str(index))
        # Switchboard writes to `domains_file` too. So it is set only if the person's own scripts
        # seem to use that file, as they do if the person has configured it or `owner_cli`.
        if config.domains_file or config.owner_cli:
            found["domains_file"] = compact_json(
                str(self._path(config.domains_file, "domains.json"))
            )
        if config.domain_session_preset in SANDBOXES:
            found["session_permission"] = compact_json(config.domain_session_preset)
        if config.domain_session_model:
            # This becomes an inline table, such as `{ provider = "p", model = "m" }`.
            fields = config.domain_session_model
            pairs = (f"{key} = {compact_json(value)}" for key, value in fields if value)
            found["session_model"] = f"{{ {', '.join(pairs)} }}"
        return found


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _configs_in(reader: Reader, patch: Path) -> Iterator[object]:
    """Yield the `config` of each row for the bridge in one of dsh's patch files."""
    try:
        rows = yaml.load(patch.read_bytes(), _PatchLoader) if patch.exists() else []
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        reader.problems.append(f"{patch}: {' '.join(str(error).split())}")
        return
    rows = [row for row in _listed(rows) if isinstance(row, dict)]
    inserted = [inner for row in rows for inner in _listed(row.get("insert"))]
    for row in (*rows, *inserted):
        if isinstance(row, dict) and "domain-bridge" in f"{row.get('id')} {row.get('name')}":
            yield row.get("config") or {}


def _import_owner(tx: Transaction, key: str, old: Owner) -> None:
    domain = ownership.key_for(key, None)
    owner = ownership.owner_of(tx, domain)
    if owner not in (None, old.session_id):
        raise Refusal(
            "conflict", _("{owner} owns {domain} here, and keeps it", owner=owner, domain=domain)
        )
    by = SessionId(old.by) if old.by else None
    ownership.set_owner(tx, domain, SessionId(old.session_id), by, old.note, old.since)


def _import_state(tx: Transaction, old: State) -> str | None:
    """Store a release or a pause, unless the store has that domain or pause already."""
    key = pauses.GLOBAL_KEY if old.scope == "global" else fold(old.key)
    if old.scope == "domain":
        domain = ownership.key_for(old.key, None)
        key = domain
        if old.terminated_at and ownership.find(tx, domain) is None:
            by = SessionId(old.terminated_by or PERSON)
            # A released domain is a row with no owner, which takes a claim and a release to make.
            ownership.set_owner(tx, domain, by, by, None, old.terminated_at)
            ownership.clear_owner(tx, domain, by, old.terminated_at)
    if old.paused and (old.scope, key) not in pauses.Pauses(tx).by_scope_and_key:
        at = old.paused_at or tx.now
        by = SessionId(old.paused_by)
        # To the bridge, a project is the name of a session's own folder, and to us it is the whole
        # repository. So the pause also lists the folders of that name, to hold the same sessions.
        workspaces = _workspaces_named(tx, key) if old.scope == "project" else None
        pauses.put(tx, pauses.Pause(old.scope, key, None, at, by, old.note, workspaces=workspaces))
        if workspaces == [] and not roster.has_project(tx, key):
            return _(
                "no session is known in {key}. If it is a subfolder, pause its repository", key=key
            )
    return None


def _workspaces_named(tx: Transaction, name: str) -> list[str]:
    workspaces = tx.execute(select(sessions.c.cwd).distinct()).scalars()
    return sorted(path for path in workspaces if projects.folder_name(path) == name)
