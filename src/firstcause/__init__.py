"""Find what causes a target column, by how much, and why it changed.

The names below are the public interface; every submodule is private. Each is imported on first
use, so that `import firstcause` stays quick and loads no JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from firstcause.core.version import __version__ as __version__

if TYPE_CHECKING:
    from firstcause.api.discover import discover as discover
    from firstcause.api.discover import discover_all as discover_all
    from firstcause.api.discovery import Discovery as Discovery
    from firstcause.api.effect import effect as effect
    from firstcause.api.estimators import InContextClassifier as InContextClassifier
    from firstcause.api.estimators import InContextRegressor as InContextRegressor
    from firstcause.api.explain import explain as explain
    from firstcause.api.load import load as load
    from firstcause.api.selector import CausalSelector as CausalSelector
    from firstcause.core.errors import InputError as InputError
    from firstcause.research.reproduce import reproduce as reproduce
    from firstcause.simulation.examples import example as example
    from firstcause.simulation.generate import simulate as simulate
    from firstcause.trees.infer import infer_tree as infer_tree

_HOMES = {
    "CausalSelector": "api.selector",
    "Discovery": "api.discovery",
    "InContextClassifier": "api.estimators",
    "InContextRegressor": "api.estimators",
    "InputError": "core.errors",
    "discover": "api.discover",
    "discover_all": "api.discover",
    "effect": "api.effect",
    "example": "simulation.examples",
    "explain": "api.explain",
    "infer_tree": "trees.infer",
    "load": "api.load",
    "reproduce": "research.reproduce",
    "simulate": "simulation.generate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
