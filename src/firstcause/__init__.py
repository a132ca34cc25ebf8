"""Find the direct causes of a target column in data collected in batches.

The names below are the public interface; every submodule is private. Each is imported on first
use, so that `import firstcause` stays quick and loads no JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from firstcause.version import __version__ as __version__

if TYPE_CHECKING:
    from firstcause.api import discover as discover
    from firstcause.api import discover_all as discover_all
    from firstcause.discovery.result import Discovery as Discovery
    from firstcause.errors import InputError as InputError
    from firstcause.prediction.estimators import InContextClassifier as InContextClassifier
    from firstcause.prediction.estimators import InContextRegressor as InContextRegressor
    from firstcause.prediction.selector import CausalSelector as CausalSelector
    from firstcause.runs.explaining import explain as explain
    from firstcause.runs.explanations import load as load
    from firstcause.simulation.examples import example as example
    from firstcause.simulation.generate import simulate as simulate
    from firstcause.studies.reproduce import reproduce as reproduce
    from firstcause.trees.infer import infer_tree as infer_tree

_HOMES = {
    "CausalSelector": "prediction.selector",
    "Discovery": "discovery.result",
    "InContextClassifier": "prediction.estimators",
    "InContextRegressor": "prediction.estimators",
    "InputError": "errors",
    "discover": "api",
    "discover_all": "api",
    "example": "simulation.examples",
    "explain": "runs.explaining",
    "infer_tree": "trees.infer",
    "load": "runs.explanations",
    "reproduce": "studies.reproduce",
    "simulate": "simulation.generate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
