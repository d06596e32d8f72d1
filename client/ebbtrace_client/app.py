"""The Flower ClientApp."""

from collections.abc import Callable

from ebbtrace.flower import ClientApp, Context, Message
from ebbtrace.messages import read_request, write_vector
from ebbtrace_client.school import School


def client_app(school_of: Callable[[Context], School]) -> ClientApp:
    """An app that answers each request with the update of the node's school."""
    app = ClientApp()

    @app.train()
    def train(request: Message, context: Context) -> Message:
        update = school_of(context).update(*read_request(request.content))
        return Message(write_vector(update.to_vector()), reply_to=request)

    return app
