"""The tools that list models, choose one for a session, and hand work to another model."""

from dsh_switchboard.features.models import choosing, delegating, listing, plan_routing
from dsh_switchboard.host.sessions import HostStarted, SessionLoaded
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "models",
    [
        listing.list_models,
        choosing.set_model,
        choosing.set_default_model,
        listing.model_list,
        delegating.model_call,
        listing.model_taxonomy,
        listing.model_route_status,
        delegating.spawn_model_subagent,
    ],
    handlers={HostStarted: plan_routing.apply, SessionLoaded: plan_routing.apply},
)
