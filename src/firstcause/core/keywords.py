"""Options that are declared once, and shown in the signature of each call that takes them."""

from collections.abc import Callable, Collection
from inspect import Parameter, signature
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def takes(
    *groups: Callable[..., Any], without: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Show the parameters of `groups` in place of a function's `**options`.

    Typer and `help` read that signature. The function's own parameters, and those named in
    `without`, are not taken from the groups.
    """

    def decorate(function: Function) -> Function:
        declared = signature(function)
        own = [p for p in declared.parameters.values() if p.kind is not Parameter.VAR_KEYWORD]
        shared = {
            name: parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for group in groups
            for name, parameter in signature(group).parameters.items()
            if name not in (*declared.parameters, *without)
            and parameter.kind is not Parameter.VAR_KEYWORD
        }
        ordered = sorted([*shared.values(), *own], key=lambda parameter: parameter.kind)
        vars(function)["__signature__"] = declared.replace(parameters=ordered)
        return function

    return decorate
