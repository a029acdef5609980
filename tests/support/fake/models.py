"""The `models` facet."""

from dsh_switchboard.host.models import Completion, Model, Provider, Route, Selection, Usage

EFFORTS = ["off", "low", "high"]
MODELS = {"deepseek-flash": EFFORTS, "deepseek-pro": EFFORTS, "qwen-flash": [], "mystery": []}


def route_of(session):
    return Route(provider=session.provider, model=session.model, reasoning_effort=session.effort)


class FakeModels:
    def __init__(self, dsh):
        self.dsh = dsh
        models = [Model(id=name, name=name, efforts=efforts) for name, efforts in MODELS.items()]
        self.offered = [Provider(id=id_, name=id_, models=models) for id_ in ("scripted", "other")]
        self.default_route = Route(provider="scripted", model="deepseek-flash")
        self.rerouted = {}
        self.completed = []

    async def providers(self):
        return self.offered

    async def provider(self, id):
        return next((each for each in self.offered if each.id == id), None)

    async def selection(self, session_id):
        return Selection(next=route_of(self.dsh.find(session_id)))

    async def select(self, session_id, route):
        session = self.dsh.loaded(session_id)
        session.provider, session.model = route.provider, route.model
        session.effort = route.reasoning_effort

    async def default(self):
        return self.default_route

    async def save_default(self, route):
        self.default_route = route

    async def complete(self, session_id, route, turns, system, max_tokens, seconds=600):
        self.completed.append(route)
        usage = Usage(input_tokens=10, output_tokens=5)
        return Completion(finish="stop", text="Done.", reasoning="", usage=usage)

    async def reroute(self, providers):
        self.rerouted = providers
