"""Where each column stands to a treatment: from the statements, and then the posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import shortest_path

from firstcause.core.arrays import Floats, Mask
from firstcause.core.errors import InputError
from firstcause.core.knowledge import Knowledge, Pairs
from firstcause.core.spelling import fold
from firstcause.core.table import Table
from firstcause.discovery.constraints import resolve
from firstcause.discovery.roles import NAMED
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import TARGET, Statements
from firstcause.effects.record import Placement
from firstcause.evidence.dataset.dataset import Dataset, make_dataset
from firstcause.evidence.evidence import Weigher
from firstcause.evidence.posterior import combine

_MOST_ROWS = 20_000
_PROBABLE = 0.9
_ODDS = 9
"""A column of unstated order is adjusted for, unless it is this much likelier after than before."""
_SETTLED = 0.02
"""Nearer than this to 0 or 1, the chance of following the treatment is taken as an answer."""


@dataclass(frozen=True, eq=False)
class Order:
    """What may cause what. Matrices are (cause, effect), over the variables of the dataset."""

    table: Table
    treatment: str
    target: str
    settings: Settings

    @cached_property
    def _dataset(self) -> Dataset:
        return make_dataset(self.table, _MOST_ROWS)

    def _resolve(self, stated: Statements, forbid: tuple[str, ...] = ()) -> Knowledge:
        settings = replace(self.settings, knowledge=stated, forbid=forbid, lags=0)
        return resolve(self.table, self._dataset, self.target, settings)

    @cached_property
    def _stated(self) -> Statements:
        """`before` and `after` speak of the treatment, unless they name the treatment itself."""
        if self._index(self.treatment) == self._index(self.target):
            raise InputError(
                f"{self.treatment!r} and {self.target!r} are categories of one variable, so "
                "neither causes the other. Choose another treatment or target."
            )
        stated, ends = self.settings.knowledge, {fold(self.treatment), fold(self.target)}
        named = [fold(name) for of, name in (*stated.before, *stated.after) if of == TARGET]
        stated = stated.about(self.target if fold(self.treatment) in named else self.treatment)
        before, after = (
            tuple(pair for pair in pairs if set(map(fold, pair)) == ends)
            for pairs in (stated.before, stated.after)
        )
        forbidden = self._resolve(
            replace(stated, no_edges=(), before=before, after=after)
        ).forbidden
        if (self._index(self.treatment), self._index(self.target)) in forbidden:
            raise InputError(
                f"The treatment {self.treatment!r} is stated to follow the target {self.target!r}, "
                "or to be unable to cause it. Take that statement back, or swap the two."
            )
        return replace(stated, after=(*stated.after, (self.treatment, self.target)))

    @cached_property
    def _knowledge(self) -> Knowledge:
        return self._resolve(self._stated, self.settings.forbid)

    @cached_property
    def _may_cause(self) -> Mask:
        """Directly or not. An order rules out every path, and a missing edge only itself."""
        nodes = np.arange(len(self._dataset.columns))
        ordered = self._resolve(replace(self._stated, no_edges=())).edges_among(nodes)[1]
        allowed = ~self._knowledge.edges_among(nodes)[1]
        allowed[self._index(self.treatment), self._index(self.target)] = True
        if not self._stated.no_edges:
            return ~ordered
        return np.asarray(np.isfinite(shortest_path(allowed, unweighted=True)) & ~ordered)

    @cached_property
    def _causes(self) -> Floats:
        """The chance of the surest path's weakest edge. NaN for a variable near neither end.

        Doubts about the directions in one table go together, so doubtful paths do not add up.
        """
        weigher, ends = (
            Weigher(self._dataset),
            [self._index(self.treatment), self._index(self.target)],
        )
        posterior = combine([weigher.weigh(end, self._knowledge).posterior for end in ends])
        paths, (start, end) = posterior.edges.copy(), map(posterior.node, ends)
        paths[start, end] = 1  # What follows the target is a consequence, whatever the effect.
        for node in range(len(paths)):
            paths = np.maximum(paths, np.minimum(paths[:, node, None], paths[node]))
        chances = np.full(self._may_cause.shape, np.nan)
        chances[np.ix_(posterior.nodes, posterior.nodes)] = paths
        return chances

    def _index(self, name: str) -> int:
        return self._dataset.index(name)

    def is_randomised(self, name: str) -> bool:
        return self._index(name) in self._knowledge.randomised

    @cached_property
    def _backwards(self) -> Pairs:
        """The edges against the stated order, apart from the treatment's having no cause."""
        roots = tuple(name for name in self._stated.roots if fold(name) != fold(self.treatment))
        return self._resolve(
            replace(self._stated, roots=roots, randomised=(), no_edges=())
        ).forbidden

    def is_stated_after(self, name: str) -> bool:
        """Whether the statements put it after the treatment, and not merely leave that possible."""
        edge = self._index(name), self._index(self.treatment)
        return edge in self._backwards and edge[::-1] not in self._backwards

    def place(self, name: str, cause: str) -> Placement:
        """Whether to adjust for the column `name`, for the effect of `cause` on the target."""
        own, start, end = map(self._index, (name, cause, self.target))
        may, target = self._may_cause, self.target
        if own in (start, end):
            part = cause if own == start else target
            return Placement(name, "after", False, f"it is part of the same variable as {part}")
        if not may[start, own]:
            if may[own, start] or may[own, end]:
                return Placement(name, "before", True, f"as stated, it cannot follow {cause}")
            return Placement(name, "unrelated", False, "as stated, it causes neither")
        if not may[own, end]:
            return Placement(name, "after", False, f"as stated, it cannot cause {target}")
        if not may[own, start]:
            if not may[end, own] or all(self._causes[[start, own], [own, end]] > _PROBABLE):
                return Placement(name, "mediator", False, f"it may pass the effect of {cause} on")
            return Placement(name, "after", False, f"it may follow {cause}, and cannot cause it")
        follows = self._causes[start, own]
        if follows < _SETTLED:
            return Placement(name, "before", True, f"the data say that it does not follow {cause}")
        if follows > 1 - _SETTLED:
            between = self._causes[own, end] > _PROBABLE
            reason = f"the data say that it follows {cause}"
            return Placement(name, "mediator" if between else "after", False, reason)
        if follows > max(NAMED, _ODDS * self._causes[own, start]):
            return Placement(name, "open", False, f"order unstated; it probably follows {cause}")
        return Placement(name, "open", True, f"order unstated; taken to precede {cause}")

    def stated_role(self, name: str) -> Literal["mediator", "unrelated"]:
        """A mediator is stated to lie between the treatment and the target."""
        may, (own, end) = self._may_cause, map(self._index, (name, self.target))
        between = self.is_stated_after(name) and may[own, end] and not may[end, own]
        return "mediator" if between else "unrelated"
