"""What every school and coordinator would import and load for itself, done once for `forking`."""

import gc
from importlib import import_module

import torch

import kernels
from ebbtrace.cli.main import build

for name in (
    "ebbtrace_client.school.participation",
    "ebbtrace_client.gateway.service",
    "ebbtrace_server.admin.service",
    "dp_accounting",
    "sklearn.linear_model",
):
    import_module(name)
build()
kernels.prepare(torch.float32)
# A fork that looked through all this for garbage would copy every page of it.
gc.freeze()
