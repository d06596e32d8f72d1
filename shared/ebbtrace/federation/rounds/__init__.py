"""The kinds of round. Each is one object, which both sides use and which knows nothing of Flower.

`kind` says what such an object declares, `schedule` lists them in their order, and `mechanism` is
the one place where learners' parts are clipped, summed and noised. `apart` gives each
learner's vector as their own device would make it, and `reading` reads a sum of devices' signs.
`tether` keeps a run with few devices near the model that they began with.
"""
