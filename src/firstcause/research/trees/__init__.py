"""The claims of "How Transformers Learn Causal Structures In-Context" (ICLR 2026)."""

from firstcause.research.trees import (
    construction,
    dynamical,
    generalisation,
    gradient,
    information,
    invariance,
    loss,
    many_parents,
    mechanism,
)

STUDIES = (
    construction.STUDY,
    mechanism.STUDY,
    loss.STUDY,
    generalisation.STUDY,
    invariance.STUDY,
    information.STUDY,
    gradient.STUDY,
    dynamical.STUDY,
    many_parents.STUDY,
)
