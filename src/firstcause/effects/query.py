"""`Query`: what the user asks of `effect`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.spelling import fold
from firstcause.core.table import Table


@dataclass(frozen=True, kw_only=True)
class Query:
    """The keywords of `firstcause.effect` that are its own."""

    treatment: str
    target: str
    adjust: Sequence[str] | None = None
    on: Literal["all", "treated"] = "all"
    by: str | None = None
    baseline: object = None
    set: Mapping[str, Sequence[object]] = field(default_factory=dict)
    batch: str = "batch"
    """What the batches are called."""

    def checked(self, table: Table) -> "Query":
        """With the names as the table spells them."""

        def spelled(name: str) -> str:
            batched = len(table.batch_names) > 1 and fold(name) == fold(self.batch)
            return self.batch if batched else table.names[table.index(name)]

        if self.on not in ("all", "treated"):
            raise unknown_name("value of --on", str(self.on), ["all", "treated"])
        treatment, target = (table.names[table.index(n)] for n in (self.treatment, self.target))
        by = self.by and spelled(self.by)
        adjust = None if self.adjust is None else [*map(spelled, self.adjust)]
        for flag, names in (
            ("treatment", [treatment]),
            ("set", self.set),
            ("by", [by]),
            ("adjust", adjust),
        ):
            ends = {target} if flag in ("treatment", "set") else {target, treatment}
            for name in ends & {name and spelled(name) for name in names or ()}:
                role = "target" if name == target else "treatment"
                raise InputError(f"{name!r} is the {role}, so --{flag} cannot name it too.")
        return replace(
            self,
            treatment=treatment,
            target=target,
            by=by,
            adjust=adjust and [name for name in adjust if name in table.names],
            set={table.names[table.index(name)]: values for name, values in self.set.items()},
        )
