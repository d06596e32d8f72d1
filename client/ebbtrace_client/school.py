"""A school's part in a round: from the shared model to one vector of sums."""

import numpy as np
import torch

from ebbtrace.arrays import Floats
from ebbtrace.curriculum import Curriculum
from ebbtrace.histories import Histories
from ebbtrace.logs.encoding import encode
from ebbtrace.logs.log import Log
from ebbtrace.messages import PROTOCOL_VERSION, Plan, Update
from ebbtrace.model import Model
from ebbtrace.objective import loss_and_gradient


class School:
    def __init__(self, log: Log, curriculum: Curriculum, plan: Plan) -> None:
        self._plan, self._curriculum = plan, curriculum
        self._histories: Histories = encode(log, curriculum, plan.architecture.clock)

    def update(self, plan: Plan, parameters: Floats) -> Update:
        if plan != self._plan or plan.protocol != PROTOCOL_VERSION:
            raise ValueError("the request is for another curriculum, model or protocol")
        model = Model(self._curriculum, plan.architecture, torch.tensor(parameters))
        loss, gradient = loss_and_gradient(model, model.vector, self._histories)
        return Update(np.asarray(gradient.numpy()), loss, len(self._histories))
