"""The sentences that go with an answer: advice, doubts, and how the data were handled."""

from firstcause.discovery.settings import Settings
from firstcause.discovery.verdict import Verdict
from firstcause.tables.table import Table
from firstcause.text import in_words

_SURELY_LINKED = 0.75


def advise(
    target: str, verdict: Verdict, shifts: dict[str, list[str]], n_batches: int
) -> list[str]:
    """What more data would settle the undecided columns."""
    alike = {name for group in verdict.indistinguishable for name in group}
    unoriented: list[str] = []
    faint: list[str] = []
    for name, variable in sorted(verdict.variables.items()):
        if variable.role == "undecided" and name not in alike:
            p_parent, p_child = variable.p_parent, variable.p_child
            linked = p_parent is None or p_child is None or p_parent + p_child >= _SURELY_LINKED
            (unoriented if linked else faint).append(name)
    advice = []
    if unoriented:
        why = "No batch changes one end of the link without the other"
        if n_batches == 1:
            why = "There is only one batch"
        elif not any(shifts.values()):
            why = "The batches do not differ"
        advice.append(
            f"{why}, so the direction between {target} and {in_words(unoriented)} stays open. "
            f"Add a batch in which {'it' if len(unoriented) == 1 else 'each'} is set or pushed "
            f"to other values while nothing acts on {target} directly."
        )
    if faint:
        advice.append(f"The link from {in_words(faint)} is faint. More rows would settle it.")
    advice += [
        f"Add a batch in which {in_words(group)} move apart." for group in verdict.indistinguishable
    ]
    return advice


def describe_doubts(verdict: Verdict, settings: Settings, n_batches: int) -> list[str]:
    doubts = [
        f"{in_words(group)} are near-duplicates and cannot be told apart."
        for group in verdict.indistinguishable
    ]
    doubts += [
        f"{parent} is a near-duplicate of {in_words(others)}. The data prefer {parent}, but only "
        "the small gap between them tells them apart."
        for parent, others in verdict.rivals.items()
    ]
    if n_batches == 1:
        doubts.append(
            "All rows are in one batch, so few directions can be told. If the data came in sites, "
            "runs or experiments, name that column with --batch."
        )
    elif settings.method == "dynamics":
        doubts.append(
            "Algorithm 1 alone assumes that every other mechanism changes between batches. A child "
            "whose mechanism does not will pass for a parent; the method auto tests for that."
        )
    return doubts


def describe_handling(
    table: Table, rows_used: int, verdict: Verdict, settings: Settings
) -> list[str]:
    notes = list(table.notes)
    if rows_used < table.n_rows and settings.method != "dynamics":
        notes.append(
            f"Graphs were compared on {rows_used:,} of the {table.n_rows:,} rows, spread evenly; "
            "effects use all of them. --max-rows sets that number."
        )
    if 0 < verdict.batches_left_out < len(table.batch_names):
        notes.append(
            f"Parents were retested without each of the {verdict.batches_left_out} most telling "
            f"batches, of {len(table.batch_names):,}."
        )
    return notes
