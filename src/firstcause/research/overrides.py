"""Changing a study's settings by name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from firstcause.core.errors import InputError, unknown_name
from firstcause.research.study import Study

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def settings_for(
    studies: Sequence[Study[Any]], full: bool, overrides: Mapping[str, object]
) -> dict[str, Any]:
    """Each study's settings. `steps` changes every study that has it, and `name.steps` one."""
    bases = {study.name: study.full if full else study.default for study in studies}
    fields = {name: asdict(base) for name, base in bases.items()}
    changes: dict[str, dict[str, object]] = {name: {} for name in bases}
    # Overrides for one study come last, so that they win.
    for key in sorted(overrides, key=lambda key: "." in key):
        owner, _, setting = key.replace(" ", "").rpartition(".")
        setting = setting.replace("-", "_")
        if owner and owner not in bases:
            raise unknown_name("chosen study", owner, bases)
        owners = [owner] if owner else list(bases)
        known = {name: None for study in owners for name in fields[study]}
        if setting not in known:
            raise unknown_name("setting", setting, known)
        for study in owners:
            if setting in fields[study]:
                changes[study][setting] = _like(fields[study][setting], overrides[key], setting)
    return {name: replace(base, **changes[name]) for name, base in bases.items()}


def spelled(value: object) -> str:
    """A setting's value as `--set` reads it."""
    if isinstance(value, tuple):
        return ",".join(map(spelled, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _like(model: object, value: object, name: str) -> object:
    """`value`, which may be text, in the type of `model`."""
    if isinstance(model, tuple):
        parts = value if isinstance(value, list | tuple | range) else str(value).split(",")
        if not parts:
            raise InputError(f"{name} needs at least one value, such as {spelled(model)}.")
        return tuple(_like(model[0], part, name) for part in parts)
    text = str(value).strip()
    if isinstance(model, bool):
        if text.lower() not in _FLAGS:
            raise InputError(f"{name} must be true or false, not {text!r}.")
        return _FLAGS[text.lower()]
    if not isinstance(model, int | float):
        return text
    whole = isinstance(model, int)
    least = int(whole and model != 0 and not name.endswith("seed"))
    try:
        number = int(text) if whole else float(text)
    except ValueError:
        number = math.nan
    if not least <= number < math.inf:
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} of at least {least}, not {text!r}.")
    return number
