"""Puts Switchboard together from its services and features.

Every entry point starts with `open_hub`. A long-lived process, which is the sidecar beside a dsh or
an MCP server, also enters `serving` and answers tool calls through `dispatcher`.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio

from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features import (
    archive,
    domains,
    git,
    lessons,
    mail,
    models,
    modes,
    sessions,
    skills,
    verify,
)
from dsh_switchboard.features.plugins import feature as plugins
from dsh_switchboard.features.teams import feature as teams
from dsh_switchboard.features.teams.alerts import of_teams
from dsh_switchboard.host.facets import Host
from dsh_switchboard.host.proxy import absent_host
from dsh_switchboard.services import transcripts
from dsh_switchboard.services.approvals import answers
from dsh_switchboard.services.holds import enforcing
from dsh_switchboard.services.holds.applied import Applied
from dsh_switchboard.services.hub import Call, Feature, Hub
from dsh_switchboard.services.hub.lean_profile import LeanDispatcher
from dsh_switchboard.services.hub.supervision import persevere, ungrouped
from dsh_switchboard.services.mail import carry_on, posting, unanswered, waking
from dsh_switchboard.services.mail.delivery import Delivery
from dsh_switchboard.services.notifications import alerts
from dsh_switchboard.services.sessions import host_sync, processes, routing, store_users
from dsh_switchboard.store import open_store

FEATURES = (
    sessions.FEATURE,
    mail.FEATURE,
    domains.FEATURE,
    teams.FEATURE,
    models.FEATURE,
    modes.FEATURE,
    archive.FEATURE,
    verify.FEATURE,
    lessons.FEATURE,
    skills.FEATURE,
    plugins.FEATURE,
    git.FEATURE,
)
ALERT_SOURCES = (alerts.of_approvals, alerts.of_caps, of_teams)
"""The functions that find what the person should be notified of."""
_NOTIFYING = Feature(tasks=[partial(alerts.run, sources=ALERT_SOURCES)])

# Handlers run in this order. The first updates the roster, so that the others find it current.
# When the person presses Stop, `enforcing` saves any turn that the session lost under a hold, and
# `carry_on` then cancels that turn's restart. So `carry_on` must come after `enforcing`.
_SERVICES_AND_FEATURES = (
    host_sync.service(on_gone=posting.fail_for_gone_session),
    enforcing.SERVICE,
    carry_on.SERVICE,
    waking.SERVICE,
    unanswered.SERVICE,
    answers.SERVICE,
    transcripts.SERVICE,
    _NOTIFYING,
    *FEATURES,
)


def dispatcher(settings: Settings) -> Dispatcher[Call]:
    """Build the dispatcher for the tool groups and the profile that the settings choose."""
    enabled = (feature for feature in FEATURES if feature.group not in settings.tools.disabled)
    kind = LeanDispatcher if settings.tools.profile == "lean" else Dispatcher[Call]
    return kind(tool for feature in enabled for tool in feature.tools)


@asynccontextmanager
async def open_hub(
    settings: Settings, host: Host | None = None, process: Process | None = None
) -> AsyncIterator[Hub]:
    """Open the store and yield a hub that hears of other processes' changes.

    That is all that a command needs. No event handler or feature's task runs until `serving`.
    """
    host = host or absent_host()
    process = process or processes.outside_dsh(settings)
    store_users.require_same_file(settings)
    store = await open_store(settings)
    hub = Hub(settings, store, host, process)
    hub.add(Applied(release=carry_on.release))
    hub.add(Delivery(hub))
    hub.add(transcripts.Recorder(settings.home))
    try:
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(persevere, store.follow)
                yield hub
                tasks.cancel_scope.cancel()
    finally:
        store.close()


@asynccontextmanager
async def serving(hub: Hub) -> AsyncIterator[None]:
    """Run the event handlers and background tasks of a process that holds sessions."""
    for feature in _SERVICES_AND_FEATURES:
        for kind, handler in feature.handlers.items():
            hub.events.on(kind, partial(handler, hub))
    delivery = hub.get(Delivery)
    delivery.listen()
    background = [
        partial(task, hub) for feature in _SERVICES_AND_FEATURES for task in feature.tasks
    ]
    await hub.store.write(processes.beat, hub.process)
    # This lets other processes notice if the store's file is replaced while this one has it open.
    store_users.join(hub.settings, hub.process)
    with ungrouped():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(hub.events.run)
            if hub.process.home:  # Only a dsh has sessions to deliver to or answer for.
                tasks.start_soon(persevere, delivery.run)
                tasks.start_soon(persevere, partial(routing.serve, hub))
            for task in background:
                tasks.start_soon(persevere, task)
            yield
            tasks.cancel_scope.cancel()
    # The process is recorded as ended only after a clean exit. When a sidecar crashes, its dsh and
    # its sessions run on, so this is not in a `finally`.
    store_users.leave(hub.settings, hub.process)
    with suppress(SwitchboardError):
        await hub.store.write(processes.sign_off, hub.process.id)
