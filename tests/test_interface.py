"""The interface of release 0.1.0, which outside scripts depend on. It may grow, but not change."""

import ast
import inspect
import json
import sys
from enum import Enum
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main

import firstcause
from firstcause.cli.app import main

NAMES = """CausalSelector Discovery InContextClassifier InContextRegressor InputError discover
    discover_all example infer_tree load reproduce simulate"""

ESTIMATOR = """*, method='auto', require=(), forbid=(), categorical=(), numeric=(), max_steps=4000,
    device='auto', random_state=0"""

# `...` stands for a default that is a private object.
SIGNATURES = {
    "discover": "data, target, batch=None, method='auto', seed=0, **options",
    "discover_all": """data, targets=None, batch=None, method='auto', seed=0, *, ignore=(),
        require=(), forbid=(), out=None, fit_predictor=False, force=False, categorical=(),
        numeric=(), missing=(), sheet=None, delimiter=None, decimal=None, encoding=None,
        window=None, threshold=None, max_rows=None, jobs=1, scheduler=None, device='auto'""",
    "example": "name, *, rows=1000, seed=0",
    "infer_tree": """data, *, kernel='auto', engine='exact', p_no_parent=None, gaps='missing',
        alphabet='auto', ignore=(), seed=0, progress=..., **reading""",
    "load": "folder, target=None",
    "reproduce": """*studies, full=False, out='reproduction', settings=None, jobs=1,
        scheduler=None, device='auto', fresh=False, progress=...""",
    "simulate": """*, nodes=6, kind='categorical', states=3, batches=5, rows=1000,
        environments=None, environment_weights=None, shift_share=1.0, shift_strength=None,
        target_shift='none', target_parents=None, joint=False, hidden=0, heavy_tails=0.0,
        arbitrary_units=False, degree=2.5, max_parents=4, graph=None, network=None, target=None,
        seed=0""",
    "CausalSelector": """keep='parents', *, method='auto', require=(), forbid=(), categorical=(),
        numeric=(), device='auto', random_state=0""",
    "CausalSelector.fit": "self, X, y, batch=None",
    "CausalSelector.transform": "self, X",
    "InContextClassifier": ESTIMATOR,
    "InContextClassifier.fit": "self, X, y, batch=None",
    "InContextClassifier.predict": "self, X, context=None",
    "InContextClassifier.predict_proba": "self, X, context=None",
    "InContextClassifier.context_weight": "self, context",
    "InContextRegressor": ESTIMATOR,
    "InContextRegressor.fit": "self, X, y, batch=None",
    "InContextRegressor.predict": "self, X, context=None",
    "InContextRegressor.context_weight": "self, context",
    "Discovery.from_dict": "document",
    "Discovery.to_dict": "self",
    "Discovery.to_dot": "self, *, undecided=False, batch=None",
    "Discovery.to_html": "self, path=None",
    "Discovery.to_networkx": "self, *, undecided=False, batch=None",
    "saved.predict": "data, context=None, **options",
    "saved.predict_proba": "data, context=None, **options",
    "tree.predict": "new",
    "tree.predict_proba": "new",
    "simulation.new_rows": "rows=1000, *, seed=0",
    "simulation.new_environments": "batches=1, rows=1000, *, seed=0",
}

DISCOVERY = """target parents markov_boundary target_shifts_in indistinguishable shifts dynamics
    advice warnings notes set_aside batches settings status undecided variables effects edges
    summary"""
DYNAMICS = "parents boundary ranking names steps norms learned_at window threshold noise_floor"
VARIABLE = "role p_parent p_child p_boundary learned_at stable needs_batches"
EFFECT = "parent level baseline outcome direction size low high"
EDGE = "cause effect probability directed"

ATTRIBUTES = {
    "discovery": DISCOVERY,
    "saved": f"{DISCOVERY} manifest",
    "saved.dynamics": DYNAMICS,
    "discoveries": "results edges",
    "tree": """kernel engine kernel_evidence warnings positions n_sequences parents probability
        evidence posterior p_no_parent shared_kernel to_dict""",
    "simulation": "frame truth model",
    "simulation.truth": """target batch parents children markov_boundary edges hidden shifts
        environments target_shifts_in to_dict""",
    "selector": "discovery_ support_",
}
COLUMNS = {
    "discovery.variables": VARIABLE,
    "discovery.effects": EFFECT,
    "discovery.edges": EDGE,
    "discoveries.edges": EDGE,
}

READING = "--missing --sheet --delimiter --decimal --encoding"
# A flag is followed by its default, where that is neither None nor False.
FLAGS = {
    "": "--version",
    "discover": f"""files --target --all-targets --batch --method=auto --json --require --forbid
        --out --fit-predictor --force --ignore --categorical --numeric --seed=0 --window
        --threshold --max-rows --jobs=1 --scheduler --device=auto {READING}""",
    "predict": f"run file --context --out --target --device=auto {READING}",
    "tree": f"""file --json --out --predict --kernel=auto --engine=exact --p-no-parent --seed=0
        --gaps=missing --alphabet=auto --ignore --categorical --numeric {READING}""",
    "simulate": """--out --example --seed=0 --nodes --degree --max-parents --target-parents --hidden
        --graph --network --target --kind --states --joint --heavy-tails --arbitrary-units
        --batches --rows --environments --environment-weights --shift-share --shift-strength
        --target-shift""",
    "reproduce": """studies --full --out=reproduction --set --list --fresh --jobs=1 --scheduler
        --device=auto --json""",
}

DISCOVER_KEYS = """format target status summary assumptions parents markov_boundary target_shifts_in
    indistinguishable shifts advice warnings notes set_aside batches settings variables effects
    edges dynamics"""
SETTINGS_KEYS = "method seed require forbid window threshold max_rows"
TREE_KEYS = """format parents probability evidence p_no_parent posterior sequences kernel engine
    kernel_evidence warnings"""

Parameter = inspect.Parameter


@pytest.fixture(scope="module")
def results():
    """One object of each kind that the public functions return."""
    simulation = firstcause.simulate(graph="a -> y -> c", target="y", kind="linear", seed=1)
    frame = simulation.frame
    discoveries = firstcause.discover_all(frame, ["y", "c"], "batch", "evidence")
    selector = firstcause.CausalSelector(method="evidence")
    return {
        "simulation": simulation,
        "discoveries": discoveries,
        "discovery": discoveries["y"],
        "saved": firstcause.load(Path(__file__).parent / "store" / "format-1" / "run"),
        "tree": firstcause.infer_tree(sequences()),
        "selector": selector.fit(frame[["a", "c"]], frame["y"], frame["batch"]),
    }


def sequences():
    letters = np.random.default_rng(0).choice(list("ACGT"), (60, 3))
    return pd.DataFrame(letters, columns=["p1", "p2", "p3"])


def find(path, results):
    first, *rest = path.split(".")
    found = results[first] if first in results else getattr(firstcause, first)
    for name in rest:
        found = getattr(found, name)
    return found


def absent(names, present):
    return set(names.split()) - set(present)


def breaks(frozen, function):
    """The parameters through which a call that fits `frozen` would now fail or change meaning."""
    old = ast.parse(f"def f({frozen}): pass").body[0].args
    new = inspect.signature(function).parameters
    kinds = {parameter.kind for parameter in new.values()}
    positional = [name for name in new if new[name].kind == Parameter.POSITIONAL_OR_KEYWORD]
    padding = [None] * (len(old.args) - len(old.defaults))
    nodes = zip(old.args + old.kwonlyargs, padding + old.defaults + old.kw_defaults, strict=True)
    defaults = {a.arg: ast.literal_eval(node) if node else Parameter.empty for a, node in nodes}

    broken = {a.arg for at, a in enumerate(old.args) if positional[at : at + 1] != [a.arg]}
    for name, default in defaults.items():
        if name not in new:
            broken.add(name)
        elif default is ...:
            broken |= {name} if new[name].default is Parameter.empty else set()
        elif default is not Parameter.empty and new[name].default != default:
            broken.add(name)
    variadic = {Parameter.VAR_POSITIONAL: old.vararg, Parameter.VAR_KEYWORD: old.kwarg}
    broken |= {a.arg for kind, a in variadic.items() if a and kind not in kinds}
    required = {n for n, p in new.items() if p.default is p.empty and p.kind not in variadic}
    return broken | (required - set(defaults))


@pytest.mark.parametrize(
    ("function", "broken"),
    [
        (lambda a, b=1, added=0, *, c=2, more=3, **rest: None, set()),
        (lambda a, added=0, b=1, *, c=2, **rest: None, {"b"}),
        (lambda a, b=5, *, c=2, **rest: None, {"b"}),
        (lambda a, b=1, **rest: None, {"c"}),
        (lambda a, b=1, *, c=2, needed, **rest: None, {"needed"}),
        (lambda a, b=1, *, c=2: None, {"rest"}),
    ],
)
def test_only_an_optional_addition_leaves_a_signature_whole(function, broken):
    assert breaks("a, b=1, *, c=2, **rest", function) == broken


def test_public_names():
    assert not absent(NAMES, [name for name in firstcause.__all__ if hasattr(firstcause, name)])


@pytest.mark.parametrize("path", SIGNATURES)
def test_parameters(path, results):
    assert not breaks(SIGNATURES[path], find(path, results))


@pytest.mark.parametrize("path", ATTRIBUTES)
def test_attributes(path, results):
    result = find(path, results)
    assert [name for name in ATTRIBUTES[path].split() if not hasattr(result, name)] == []


@pytest.mark.parametrize("path", COLUMNS)
def test_columns_of_frames(path, results):
    assert not absent(COLUMNS[path], find(path, results).columns)


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name, monkeypatch):
    apps = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, *_, **__: apps.append(app))
    monkeypatch.setattr(sys, "argv", ["firstcause", name])
    main()
    root = typer.main.get_command(apps[0])
    words = []
    for parameter in (root.commands[name] if name else root).params:
        default = parameter.default
        default = default.value if isinstance(default, Enum) else default
        suffix = "" if default is None or default is False else f"={default}"
        words += [flag + suffix for flag in parameter.opts]
    assert not absent(FLAGS[name], words)
    arguments = [word for word in FLAGS[name].split() if not word.startswith("-")]
    assert [word for word in words if not word.startswith("-")][: len(arguments)] == arguments


def test_json_of_discover(command, results, tmp_path):
    path = tmp_path / "table.csv"
    results["simulation"].frame.to_csv(path, index=False)
    options = ["--target", "y", "--batch", "batch", "--method", "evidence", "--json"]
    printed = json.loads(command("discover", path, *options).out)
    assert not absent(DISCOVER_KEYS, printed)
    assert not absent(SETTINGS_KEYS, printed["settings"])
    assert not absent(f"name {VARIABLE}", printed["variables"][0])
    assert not absent(EFFECT, printed["effects"][0])
    assert not absent(EDGE, printed["edges"][0])
    assert not absent(f"format {DYNAMICS}", results["saved"].to_dict()["dynamics"])


def test_json_of_tree(command, tmp_path):
    sequences().to_csv(tmp_path / "sequences.csv", index=False)
    printed = json.loads(command("tree", tmp_path / "sequences.csv", "--json").out)
    assert not absent(TREE_KEYS, printed)
