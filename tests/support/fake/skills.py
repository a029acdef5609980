"""The `skills` facet."""

from dsh_switchboard.host.skills import Visible


class FakeSkills:
    def __init__(self, dsh):
        self.skills, self.versions = {}, {}

    async def held(self):
        return dict(self.versions)

    async def put(self, skill, version):
        self.skills[skill.name], self.versions[skill.name] = skill, version

    async def drop(self, name):
        del self.skills[name], self.versions[name]

    async def visible(self, session_id):
        return [await self.get(session_id, name) for name in self.skills]

    async def get(self, session_id, name):
        skill = self.skills.get(name)
        return skill and Visible(
            **skill.model_dump(include={"name", "description", "content"}),
            provider="switchboard",
            model=skill.model_invocable,
            user=skill.user_invocable,
            ours=True,
        )
