"""From a neighbourhood of variables to the pair transformer's input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.knowledge import Knowledge
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.scores.families import Families, choose_families
from firstcause.evidence.scores.plain import MODELS, PlainModels, average_lines, fit_plain_models
from firstcause.evidence.screening import Neighbourhood
from firstcause.evidence.statistics import Statistics, gather
from firstcause.evidence.tokens.adjusted import adjusted_tokens
from firstcause.evidence.tokens.contrasts import contrast_tokens
from firstcause.evidence.tokens.dependence import dependence_tokens
from firstcause.evidence.tokens.design import design_tokens
from firstcause.evidence.tokens.residuals import residual_tokens
from firstcause.evidence.tokens.scales import Named, stack
from firstcause.evidence.tokens.shifts import group_tokens, shift_tokens
from firstcause.evidence.tokens.traits import trait_tokens


@dataclass(frozen=True, eq=False)
class Tokens:
    pairs: Floats
    """(cause, effect, token)"""
    nodes: Floats
    """(node, token)"""
    required: Mask
    forbidden: Mask
    randomised: Mask
    pair_names: list[str]
    node_names: list[str]
    models: PlainModels
    intervened: Floats

    def groups(self, parents: Mask) -> Floats:
        """(group, node, token), given the `parents` (cause, effect)."""
        return stack(group_tokens(self.models, parents, self.intervened), self.intervened.shape)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A neighbourhood's statistics, and the parent sets chosen for scoring."""

    neighbourhood: Neighbourhood
    knowledge: Knowledge
    statistics: Statistics
    families: Families
    linear_edges: Floats

    def without(self, batches: Sequence[int]) -> "Prepared":
        """The same candidates and parent sets, on the rows of the other batches."""
        statistics = self.statistics.without(batches)
        known = self.knowledge.edges_among(statistics.nodes)
        return replace(self, statistics=statistics, linear_edges=average_lines(statistics, *known))

    def tokens(self) -> Tokens:
        statistics, nodes = self.statistics, self.statistics.nodes
        required, forbidden = self.knowledge.edges_among(nodes)
        acted_on = self.knowledge.interventions(len(statistics.group), nodes)
        intervened = statistics.membership @ acted_on / statistics.moments.rows[:, None]
        models = fit_plain_models(
            statistics, self.families, self.linear_edges, required, forbidden, intervened
        )
        original, delay = self.knowledge.lags(nodes)
        randomised = np.isin(original, list(self.knowledge.randomised))
        edges = np.moveaxis(models.edges, 2, 0)
        odds = np.log((edges + 1e-5) / (1 + 1e-5 - edges)) / 6
        in_best = np.zeros(required.shape)
        in_best[self.families.offered, np.arange(len(nodes))[:, None]] = self.families.members[
            models.best
        ]
        pairs: Named = {
            **dict(zip(MODELS, edges, strict=True)),
            **{f"{model}: log odds": each for model, each in zip(MODELS, odds, strict=True)},
            "in the best set": in_best,
            "required": required,
            "forbidden": forbidden,
            "same variable": original[:, None] == original,
            "delay": np.log1p(np.maximum(delay[:, None] - delay, 0)),
        }
        by_node: Named = {
            **trait_tokens(models),
            "nodes": np.log(len(nodes) / 8),
            "focus": nodes == self.neighbourhood.focus,
            "linked columns left out": np.log1p(self.neighbourhood.left_out),
            "delay": np.log1p(delay),
            "randomised": 2 * randomised,
        }
        for for_pairs, for_nodes in (
            contrast_tokens(models),
            dependence_tokens(models),
            residual_tokens(models),
            shift_tokens(models, intervened),
            design_tokens(statistics),
            adjusted_tokens(statistics, forbidden, models.tempering),
        ):
            pairs |= for_pairs
            by_node |= for_nodes
        stacked = stack(pairs, required.shape)
        stacked[np.diag_indices(len(nodes))] = 0
        return Tokens(
            stacked,
            stack(by_node, nodes.shape),
            required,
            forbidden,
            randomised,
            list(pairs),
            list(by_node),
            models,
            intervened,
        )


def prepare(
    dataset: Dataset, knowledge: Knowledge, neighbourhood: Neighbourhood, alone: Indices
) -> Prepared:
    """The batches in `alone` can later be left out."""
    nodes = np.array(neighbourhood.nodes)
    statistics = gather(dataset, nodes, alone)
    known = knowledge.edges_among(nodes)
    linear_edges = average_lines(statistics, *known)
    statistics, families = choose_families(statistics, linear_edges, *known)
    return Prepared(neighbourhood, knowledge, statistics, families, linear_edges)
