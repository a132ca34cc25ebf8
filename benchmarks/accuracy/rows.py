"""What the store holds for one family, scored and compared."""

from dataclasses import dataclass

from benchmarks.accuracy.families import Family
from benchmarks.accuracy.ours import OURS
from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.records import Record, Store
from benchmarks.accuracy.scoring import Score, score
from benchmarks.accuracy.tuning import chosen_setting, label

_VISIBLE = 0.005
"""A smaller gap vanishes when figures are printed to two places."""


@dataclass(frozen=True)
class Row:
    family: Family
    records: dict[str, list[Record]]
    scores: dict[str, Score]
    """Only for the methods that finished a table."""
    settings: dict[str, str]

    @staticmethod
    def load(store: Store, family: Family, seeds: range) -> "Row":
        settings = {peer: chosen_setting(peer, family, store) for peer in PEERS}
        names = {m: m for m in OURS} | {p: label(p, setting) for p, setting in settings.items()}
        records = {m: store.load_all(family.name, family.seeds(seeds), n) for m, n in names.items()}
        scores = {m: score(found) for m, found in records.items()}
        return Row(family, records, {m: one for m, one in scores.items() if one}, settings)

    @property
    def best_peer(self) -> str | None:
        """By parent F1, among the peers that ran on the most tables. Of equals, the faster."""
        ran = {peer: self.scores[peer] for peer in PEERS if peer in self.scores}
        merits = {p: (s.tables, round(s.f1, 6), -s.cpu_seconds) for p, s in ran.items()}
        return max(merits, key=merits.__getitem__, default=None)

    def shortfalls(self, method: str) -> list[str]:
        """Each peer that beats `method` on the tables they share."""
        ours = self.scores.get(method)
        if ours is None:
            return []
        found = []
        for peer in PEERS:
            shared = {r.seed for r in self.records[peer]} & {r.seed for r in self.records[method]}
            mine = score([r for r in self.records[method] if r.seed in shared])
            theirs = score([r for r in self.records[peer] if r.seed in shared])
            if mine and theirs and theirs.f1 > mine.f1 + _VISIBLE:
                part = f" on {len(shared)} of the tables" if len(shared) < ours.tables else ""
                found.append(
                    f"loses to {PEERS[peer].title}, {mine.f1:.2f} to {theirs.f1:.2f}{part}"
                )
        return found
