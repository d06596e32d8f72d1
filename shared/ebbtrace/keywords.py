"""Refusing a wrong keyword at the function that a user called, and naming the right ones."""

import difflib
import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar, get_args

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def checking_keywords(verb: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Any `**` parameter of `verb` must unpack a TypedDict, which names the other keywords."""
    known: list[str] = []
    for name, parameter in inspect.signature(verb).parameters.items():
        is_more = parameter.kind is parameter.VAR_KEYWORD
        known += get_args(parameter.annotation)[0].__annotations__ if is_more else [name]

    @wraps(verb)
    def run(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        for wrong in (name for name in keywords if name not in known):
            guess = "".join(
                f" Did you mean {n!r}?" for n in difflib.get_close_matches(wrong, known, 1)
            )
            raise TypeError(
                f"{verb.__name__}() has no keyword {wrong!r}.{guess} It takes {', '.join(known)}."
            )
        return verb(*arguments, **keywords)

    return run
