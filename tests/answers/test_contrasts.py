import numpy as np
import pytest

from firstcause.answers.contrasts import logistic_effects


def test_one_binary_parent_gives_the_textbook_difference_of_proportions():
    design = np.array([[0.0, 1.0], [1.0, 1.0]])
    size, error = logistic_effects(
        design, np.array([[30.0, 120.0]]), np.array([100.0, 200.0]), np.array([0]), [False]
    )
    assert size[0] == pytest.approx([0.3], abs=1e-4)
    assert error[0] == pytest.approx([(0.3 * 0.7 / 100 + 0.6 * 0.4 / 200) ** 0.5], abs=1e-4)
