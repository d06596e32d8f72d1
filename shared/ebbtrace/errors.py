"""The errors that users are meant to see."""


class InputError(ValueError):
    """A mistake in what the user gave. The message names the cause and the fix."""


class RunError(RuntimeError):
    """A federation's run cannot go on, through no mistake in the command."""


class NoAnswersError(InputError):
    """A file is sound but holds no answer, as for a quiz that nobody has taken yet."""
