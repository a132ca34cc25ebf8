import pytest

from firstcause.api.estimators import InContextClassifier
from firstcause.simulation.generate import simulate


@pytest.fixture(scope="session")
def world():
    """Two parents, a child whose mechanism changes in every batch, and two bystanders."""
    return simulate(graph="g -> a -> y -> c, b -> y, lone", target="y", rows=2000, seed=1)


@pytest.fixture(scope="session")
def classifier(world):
    frame = world.frame
    model = InContextClassifier(max_steps=700)
    return model.fit(frame.drop(columns=["y", "batch"]), frame["y"], batch=frame["batch"])
