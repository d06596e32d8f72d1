"""The Flower ClientApp of a simulated school, which answers without masks."""

from collections.abc import Callable

from ebbtrace.federation.messages import read_plan, read_vector, write_vector
from ebbtrace.flower import ClientApp, Context, Message
from ebbtrace_client.school.outgoing.release import School


def client_app(school_of: Callable[[Context], School]) -> ClientApp:
    """An app that answers each request with the update of the node's school."""
    app = ClientApp()

    @app.train()
    def train(request: Message, context: Context) -> Message:
        school = school_of(context)
        plan = read_plan(request.content, school.terms)
        parameters = read_vector(request.content, school.sizes(plan.kind)[0])
        return Message(
            write_vector(school.update(plan.kind, parameters, plan.share)), reply_to=request
        )

    return app
