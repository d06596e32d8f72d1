import logging

from district import until
from ebbtrace import progress


def test_a_silent_stage_is_named_until_it_ends(caplog, monkeypatch):
    for silence in ("_FIRST_SILENCE", "_LATER_SILENCE"):
        monkeypatch.setattr(progress, silence, 0)
    monkeypatch.setattr(progress.logger, "propagate", True)
    caplog.set_level(logging.INFO, "ebbtrace")
    with progress.signs_of_life(), progress.stage("Working"):
        for step in progress.track(range(3), "Fitting", 3):
            if step == 1:
                assert until(lambda: "Fitting: 1 of 3 (" in caplog.text)
    assert progress._stages == {}
