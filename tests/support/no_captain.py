"""Forming a team as the person, so that it has no captain."""

from dsh_switchboard.features.teams.forming import new_team
from dsh_switchboard.features.teams.forming.planning import NewTask
from dsh_switchboard.features.teams.forming.recruiting import Recruit
from dsh_switchboard.features.teams.forming.sponsors import Person
from dsh_switchboard.host.agents import Rights
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.checks.definitions import NewCheck
from tests.support.teams import recruit

ROUTE = Route(provider="scripted", model="deepseek-flash")
RIGHTS = Rights(route=ROUTE, preset="standard", sandbox="workspace-write")


async def form_as_person(hub, process, directory, names, tasks, *, name="T", checks=(), **more):
    wanted = new_team.Description(
        name=name,
        members=[Recruit.model_validate(recruit(each)) for each in names.split()],
        tasks=[NewTask.model_validate(each) for each in tasks],
        checks=[NewCheck.model_validate(each) for each in checks],
        **more,
    )
    return await new_team.form(Person(hub, process, str(directory), RIGHTS), wanted)
