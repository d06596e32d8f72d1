"""The correction's counters over a segment of answers, and the forecasts that they correct."""

from torch import Tensor

from ebbtrace.model import correction
from ebbtrace.model.model import Model
from ebbtrace_client.device.graphs import counting
from ebbtrace_client.device.graphs.rounds.sweeping import parameters_of
from ebbtrace_client.device.tracing.recording import Named


def recalled(given: Named) -> Named:
    """Take the segment's rows out, so that the loop need not copy those of every item."""
    return {"in_use": given["tallies"][given["used"]][None]}


def stored(given: Named) -> Named:
    return {"next_tallies": given["tallies"].index_copy(0, given["used"], given["next_in_use"][0])}


def final_logit(model: Model, given: Named) -> Tensor:
    if not model.architecture.bound:
        return given["logit"]
    network = correction.build_network(parameters_of(model, given), given["table_weights"])
    traits = network.traits + network.item_traits[1:]
    (hidden,), (last,) = network.hidden, network.output
    output = correction.network_output(hidden, last, traits, counting.features(given))
    return correction.corrected_logit(given["logit"], output, model.architecture.bound)
