import numpy as np
import pytest
from scipy.stats import entropy

from firstcause.research.dynamics.problem import FIGURE_2, CausalProblem, set_exam
from firstcause.simulation.exact import conditionals


def model_of(**options):
    return CausalProblem(seed=3, environments=4, graph=FIGURE_2, **options).simulation().model


@pytest.mark.parametrize("states", [2, 4])
def test_reference_losses_are_the_models_conditional_entropies(states):
    model = model_of(states=states)
    joint = conditionals(model).joint

    def conditional_entropy(*dropped):
        mass = joint.sum(axis=dropped)
        return entropy(mass.ravel()) - entropy(mass.sum(axis=-1).ravel())

    # The joint's axes are e, X0, X1, X2, X3, Y.
    assert set_exam(model, 40_000, 1, 1, seed=0).reference_losses() == pytest.approx(
        {
            "Loss CIP": conditional_entropy(0, 2, 4),
            "exp CIP": conditional_entropy(0, 2, 4),
            "min CIP": conditional_entropy(),
            "exp min CIP": conditional_entropy(0),
        },
        abs=0.007,
    )


def test_the_ideal_reader_runs_from_pooled_to_the_boundary_as_context_grows():
    none, long = (set_exam(model_of(), 20, rows, 3, seed=0) for rows in (0, 200))
    np.testing.assert_allclose(none.ideal, none.pooled)
    np.testing.assert_allclose(long.ideal, long.boundary, atol=1e-6)
    assert long.divergences(long.pooled)["boundary"] > 0.01


def test_alpha_is_0_without_the_context_and_1_with_the_environment():
    exam = set_exam(model_of(), 50, 4, 3, seed=0)
    own, other = exam.boundary, exam.boundary_of_stranger
    assert exam.identification(exam.pooled, exam.pooled) == 0
    assert exam.identification(own, other) == pytest.approx(1)
    halfway = ((answer + exam.pooled) / 2 for answer in (own, other))
    assert exam.identification(*halfway) == pytest.approx(0.5)
    same = set_exam(model_of(shift_share=0), 50, 4, 3, seed=0)
    assert np.isnan(same.identification(same.boundary, same.pooled))
