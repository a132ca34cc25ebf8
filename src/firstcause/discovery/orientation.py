"""Which edges of a graph the data could orient at all.

Two graphs fit equally well, whatever the amount of data, if they have the same links, the same
colliders, and agree on every link whose two ends change in different batches. Any preference
between them comes from a prior or from a guess at the form of a mechanism, so it is discarded.
"""

from collections.abc import Hashable, Iterator, Sequence


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def compelled_parents(
    parents: Sequence[int], shifts: Sequence[Hashable], known: Sequence[int]
) -> list[int]:
    """Each node's parents whose edge points that way in every equivalent graph, as bit masks.

    `known` marks the edges that outside knowledge orients. The rest follows from colliders,
    shifts, and Meek's first three rules.
    """
    linked = list(parents)
    for node, mask in enumerate(parents):
        for parent in members(mask):
            linked[parent] |= 1 << node
    fixed = [mask & given for mask, given in zip(parents, known, strict=True)]
    open_edges = []
    for node, mask in enumerate(parents):
        for parent in members(mask & ~fixed[node]):
            collides = mask & ~linked[parent] & ~(1 << parent)
            if collides or shifts[parent] != shifts[node]:
                fixed[node] |= 1 << parent
            else:
                open_edges.append((parent, node))

    def follows(tail: int, head: int) -> bool:
        if fixed[tail] & ~linked[head]:
            return True
        if any(fixed[middle] >> tail & 1 for middle in members(fixed[head])):
            return True
        beside = fixed[head] & linked[tail] & ~fixed[tail]
        return any(beside & ~linked[one] & ~(1 << one) for one in members(beside))

    while settled := [edge for edge in open_edges if follows(*edge)]:
        for tail, head in settled:
            fixed[head] |= 1 << tail
            open_edges.remove((tail, head))
    return fixed
