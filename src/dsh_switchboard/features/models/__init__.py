"""Listing, choosing and borrowing models."""

from dsh_switchboard.features.models import borrowing, choosing, listing, plan
from dsh_switchboard.host.sessions import HostStarted, SessionLoaded
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "models",
    [
        listing.list_models,
        choosing.set_model,
        choosing.set_default_model,
        listing.model_list,
        borrowing.model_call,
        listing.model_taxonomy,
        listing.model_route_status,
        borrowing.spawn_model_subagent,
    ],
    handlers={HostStarted: plan.apply, SessionLoaded: plan.apply},
)
