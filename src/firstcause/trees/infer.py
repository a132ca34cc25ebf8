"""`infer_tree`: read the sequences, choose the kernel, and average over trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.progress import Progress, silent
from firstcause.core.text import in_words
from firstcause.reading.options import ReadOptions, listed
from firstcause.trees.kernel_files import check_fit, given_kernel
from firstcause.trees.kernels import Kernel
from firstcause.trees.letters import ALPHABETS
from firstcause.trees.pairs import pair_factors
from firstcause.trees.posterior import Posterior, average_trees
from firstcause.trees.relatives import sequence_weights
from firstcause.trees.result import Tree
from firstcause.trees.shared import learn_kernel, mix, shared_factors
from firstcause.trees.sources import Sequences, read_sequences
from firstcause.trees.tokens import PositionTokens, common_states, common_tokens

KERNELS = ("auto", "pair", "shared", "mixed")
ENGINES = ("exact", "constructed", "trained")
GAP_RULES = ("missing", "state")
WEIGHTINGS = ("auto", "none")

_MOST_POSITIONS = 10_000
_MOST_CATEGORIES = 1_000
_MOST_SHARED_STATES = 128
_FEW_SEQUENCES = 10


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """The arguments of `infer_tree` that choose the model."""

    kernel: Any
    engine: str | Path
    p_no_parent: float | None
    weighting: str
    seed: int

    def __post_init__(self) -> None:
        chance = self.p_no_parent
        if chance is not None and not (isinstance(chance, Real) and 0 <= chance < 1):
            raise InputError(f"p_no_parent must be at least 0 and below 1, not {chance!r}.")
        if self.weighting not in WEIGHTINGS:
            raise unknown_name("weighting", str(self.weighting), WEIGHTINGS)


def infer_tree(
    data: Any,
    *,
    kernel: Any = "auto",
    engine: str | Path = "exact",
    p_no_parent: float | None = None,
    weighting: str = "auto",
    gaps: str = "missing",
    alphabet: str = "auto",
    ignore: str | Sequence[str] = (),
    seed: int = 0,
    progress: Progress = silent,
    **reading: Any,
) -> Tree:
    """Find which earlier position each position depends on, if any.

    Args:
        data: A table whose columns are ordered positions and whose rows are sequences (a frame,
            an array or a path), the path of an alignment (FASTA, A3M, Stockholm or one sequence
            a line), or a Biopython alignment.
        kernel: How a position depends on its parent. `pair` integrates out a kernel for each
            pair, `shared` learns one for all, `mixed` lets each edge have either, and `auto`
            chooses by evidence. To give a kernel, pass a table of P(child | parent) with a row
            for each parent, a mapping with `slope`, `sd` and optionally `intercept`, or the path
            of a CSV file that holds either.
        engine: `exact`, or where one kernel is shared, a transformer: `constructed`, `trained`,
            or the path of a saved one.
        p_no_parent: The prior probability that a position has no parent. None learns it, and 0
            gives every position but the first a parent.
        weighting: With `auto`, related sequences of an alignment count for less, unless the kernel
            is given. With `none`, every sequence counts once.
        gaps: Whether a gap in an alignment is `missing` or a `state` like any letter.
        alphabet: `nucleotide`, `protein`, any other `symbols`, or `auto` to tell from the letters.
        ignore: Positions to leave out.
        seed: For the `trained` engine. Nothing else depends on it.
        progress: Called with a stage's name, the units done and the units in all.
        **reading: How to read a table: `categorical`, `numeric`, `missing`, `fill_down`,
            `sheet`, `delimiter`, `decimal` and `encoding`, as for `discover`.
    """
    settings = TreeSettings(
        kernel=kernel, engine=engine, p_no_parent=p_no_parent, weighting=weighting, seed=seed
    )
    return infer(prepare(data, ignore, alphabet, gaps, ReadOptions(**reading)), settings, progress)


def prepare(
    data: Any, ignore: str | Sequence[str], alphabet: str, gaps: str, options: ReadOptions
) -> Sequences:
    """The sequences in `data`, checked to be enough and not too many."""
    for kind, value, known in (("alphabet", alphabet, ALPHABETS), ("gap rule", gaps, GAP_RULES)):
        if value not in known:
            raise unknown_name(kind, str(value), known)
    names = listed(ignore)
    sequences = read_sequences(data, ignore=names, alphabet=alphabet, gaps=gaps, options=options)
    columns = sequences.table.columns
    if len(columns) < 2:
        raise InputError(
            f"A tree needs at least 2 positions, not {len(columns)}. Give a column for each "
            "position, or an alignment in FASTA or Stockholm format."
        )
    if len(columns) > _MOST_POSITIONS:
        raise InputError(
            f"There are {len(columns):,} positions, and the posterior over pairs is held for at "
            f"most {_MOST_POSITIONS:,}. Keep a region, or only the positions that vary."
        )
    for column in columns:
        if len(column.categories or ()) > _MOST_CATEGORIES:
            raise InputError(
                f"{column.name!r} has over {_MOST_CATEGORIES:,} categories. Ignore it, or merge "
                "the rare ones."
            )
    return sequences


def infer(sequences: Sequences, settings: TreeSettings, progress: Progress) -> Tree:
    """`infer_tree` on sequences that have been read."""
    columns, kernel, engine = sequences.table.columns, settings.kernel, settings.engine
    mode = kernel if isinstance(kernel, str) and kernel in KERNELS else "given"
    fixed = given_kernel(kernel, columns) if mode == "given" else None
    saved = None
    if engine != "exact" and mode in ("pair", "mixed"):
        raise InputError("A transformer has one kernel for all positions. Use the exact engine.")
    if engine not in ENGINES:
        if not Path(engine).is_file():
            raise InputError(
                f"There is no engine {str(engine)!r}. Choose exact, constructed, trained, or the "
                "file of a saved transformer."
            )
        if mode != "auto":
            raise InputError("A saved transformer brings its own kernel. Leave the kernel on auto.")
        from firstcause.trees.engines import load_transformer

        saved, fixed = load_transformer(Path(engine))
        check_fit(fixed, columns)

    weights = None
    if fixed is None:
        by_pair = pair_factors(columns, progress)
        if sequences.alphabet is not None and settings.weighting == "auto":
            weights = sequence_weights(columns, by_pair)
        if weights is not None:
            by_pair = pair_factors(columns, progress, weights)
        mode = mode if engine == "exact" else "shared"
        fit = _learn(columns, weights, by_pair, mode, settings.p_no_parent, progress)
    else:
        tokens = common_tokens(columns, fixed.states)
        factors = shared_factors(tokens, fixed, learned=False, progress=progress)
        fit = _Fit("given", factors, {}, fixed, tokens)
    posterior = average_trees(fit.factors, settings.p_no_parent)
    evidence = fit.evidence or {fit.name: posterior.log_evidence}

    model = None
    if engine != "exact" and fit.kernel is not None and fit.tokens is not None:
        from firstcause.trees.engines import attend, transformer_for

        model = saved or transformer_for(
            str(engine), fit.kernel, fit.tokens, settings.seed, progress
        )
        attention = attend(model, fit.tokens, fit.kernel, fit.factors, engine == "constructed")
        parent = (1 - posterior.none[:, None]) * attention
        posterior = Posterior(parent, posterior.none, posterior.log_evidence)
    effective = float(sequences.table.n_rows if weights is None else weights.sum())
    return Tree(
        kernel=fit.name,
        engine=str(engine) if engine in ENGINES else "saved",
        kernel_evidence=evidence,
        effective_sequences=effective,
        warnings=(*sequences.table.warnings, *_warnings(effective, fit)),
        _sequences=sequences,
        _posterior=posterior,
        _factors=fit.factors,
        _kernel=fit.kernel,
        _share=fit.share,
        _transformer=model,
    )


@dataclass(frozen=True, eq=False)
class _Fit:
    name: str
    factors: Floats
    evidence: dict[str, float]
    kernel: Kernel | None = None
    tokens: PositionTokens | None = None
    share: Floats | None = None


def _learn(
    columns: Sequence[Column],
    weights: Floats | None,
    by_pair: Floats,
    mode: str,
    p_no_parent: float | None,
    progress: Progress,
) -> _Fit:
    obstacle = _obstacle_to_sharing(columns)
    if obstacle and mode in ("shared", "mixed"):
        raise InputError(
            f"One kernel cannot serve all positions: {obstacle}. Use the exact engine with a "
            "kernel for each pair."
        )
    if obstacle or mode == "pair":
        return _Fit("pair", by_pair, {})
    tokens = common_tokens(
        columns, None if columns[0].is_numeric else common_states(columns), weights
    )
    learned = learn_kernel(tokens, by_pair, p_no_parent, progress)
    evidence = learned.log_evidence
    if mode == "auto":
        mode = max(evidence, key=evidence.__getitem__)
        # Where "no parent" is allowed, a learned kernel must beat that as well.
        if mode == "pair" or (evidence[mode] <= 0 and p_no_parent != 0):
            return _Fit("pair", by_pair, evidence)
    kernel = learned.kernels[mode]
    factors = shared_factors(tokens, kernel, learned=True, progress=progress)
    factors[~np.isfinite(by_pair)] = -np.inf
    if mode == "shared":
        return _Fit(mode, factors, evidence, kernel, tokens)
    factors, share = mix(factors, by_pair)
    return _Fit(mode, factors, evidence, kernel, tokens, share)


def _obstacle_to_sharing(columns: Sequence[Column]) -> str | None:
    numbers, categories = (
        [column.name for column in columns if column.is_numeric == kind] for kind in (True, False)
    )
    if numbers and categories:
        return f"some are numbers ({in_words(numbers, 3)}) and some not ({in_words(categories, 3)})"
    if not columns[0].is_numeric and not 2 <= len(common_states(columns)) <= _MOST_SHARED_STATES:
        return f"together they must have from 2 to {_MOST_SHARED_STATES} categories"
    return None


def _warnings(count: float, fit: _Fit) -> list[str]:
    warnings = []
    if fit.name != "given" and count < _FEW_SEQUENCES:
        warnings.append(
            f"Too few unrelated sequences ({count:.0f}) to learn much about a kernel, so 'no "
            "parent' may only mean no evidence. Add sequences, or give the kernel."
        )
    if fit.name == "shared" and (loss := max(fit.evidence.values()) - fit.evidence["shared"]) > 3:
        warnings.append(
            f"Letting pairs have their own kernels fits better than one for all, by {loss:,.0f} "
            "nats. The default kernel and engine allow that."
        )
    return warnings
