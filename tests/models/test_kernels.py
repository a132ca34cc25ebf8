import jax
import jax.numpy as jnp
import numpy as np
import pytest

from firstcause.models.kernels import flat_exp, times


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize(("inputs", "outputs"), [(5, 7), (7, 5)])
def test_values_and_gradients_are_those_of_the_ordinary_operations(inputs, outputs, stacked):
    rng = np.random.default_rng(0)
    members = (11,) if stacked else ()
    rows = rng.normal(0, 0.5, (*members, 2, 3, inputs)).astype("f4")
    matrix = rng.normal(0, 0.5, (*members, inputs, outputs)).astype("f4")

    def found_with(exp, product):
        function = jax.value_and_grad(lambda *pair: exp(product(*pair)).sum(), (0, 1))
        return jax.tree.leaves(jax.jit(jax.vmap(function) if stacked else function)(rows, matrix))

    pairs = zip(found_with(flat_exp, times), found_with(jnp.exp, jnp.matmul), strict=True)
    for ours, ordinary in pairs:
        np.testing.assert_allclose(ours, ordinary, rtol=1e-4, atol=1e-5)
