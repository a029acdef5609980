"""The tools for skills: instructions that sessions add for each other, or that are built in."""

from dsh_switchboard.features.skills import library, tools
from dsh_switchboard.host.sessions import Connected
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "skills",
    [
        tools.skill_list,
        tools.skill_show,
        tools.skill_add,
        tools.skill_disable,
        tools.skill_enable,
        tools.skill_remove,
    ],
    handlers={Connected: library.push},
    tasks=[library.follow],
)
