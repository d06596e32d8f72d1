"""The Flower ClientApp."""

from collections.abc import Callable

from ebbtrace.federation.messages import read_plan, read_vector, write_vector
from ebbtrace.flower import ClientApp, Context, Message, Mod
from ebbtrace_client.school.outgoing.release import School


def client_app(school_of: Callable[[Context], School], *mods: Mod) -> ClientApp:
    """An app that answers each request with the update of the node's school."""
    app = ClientApp(mods=list(mods))

    @app.train()
    def train(request: Message, context: Context) -> Message:
        school = school_of(context)
        task = read_plan(request.content, school.terms).task
        update = school.update(task, read_vector(request.content, school.sizes(task)[0]))
        return Message(write_vector(update), reply_to=request)

    return app
