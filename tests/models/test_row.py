import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

from firstcause.models.prompts import Prompts
from firstcause.models.row import new_row_transformer, row_losses

OWNER = np.array([0, 0, 1, 2, 2, 2, 6], np.int32)
PROMPT = np.array([[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], [1, 1, 1, 2, 3, 3, 3, 3, 4, 4, 4]], np.int32)

forward = eqx.filter_jit(lambda model, prompts: (model(prompts), row_losses(model, prompts)))


def random_case(n_classes):
    rng = np.random.default_rng(0)
    model = new_row_transformer(OWNER, 3, np.ones(n_classes), 5, rng, width=13, hidden=17)
    model = jax.tree.map(
        lambda leaf: rng.normal(0, 0.3, leaf.shape).astype("f4") if leaf.dtype == "f4" else leaf,
        model,
    )
    cells = (rng.normal(size=(2, 11, 7)) * (OWNER < 3)).astype("f4")
    answers = np.eye(5, dtype="f4")[rng.integers(max(n_classes, 1), size=(2, 11))]
    if not n_classes:
        answers *= rng.normal(size=(2, 11, 1)).astype("f4")
    return model, Prompts(cells, answers, PROMPT, np.ones((2, 11), "f4"))


def by_the_formula(model, prompts, line, row):
    def mlp(layer, state):
        return (expit(state @ layer.up[:, :17]) * (state @ layer.up[:, 17:])) @ layer.down

    def state_of(r):
        state = model.query.astype(float)
        for j, weight in enumerate(softmax(model.score[:3])):
            slots = np.flatnonzero(j == OWNER)
            state = state + 3 * weight * prompts.cells[line, r, slots] @ model.position[slots]
        return state + mlp(model.row_mlp, state)

    state = state_of(row)
    earlier = [r for r in range(row) if PROMPT[line, r] == PROMPT[line, row]]
    weights = softmax([0] + [state @ model.query_key @ state_of(r) / 13 for r in earlier])[1:]
    attention = np.zeros(11)
    attention[earlier] = weights
    for r in earlier:
        value = mlp(model.value_mlp, state_of(r) + prompts.answers[line, r] @ model.answer)
        state = state + attention[r] * value
    return (state + mlp(model.final_mlp, state)) @ model.head + model.bias, attention


@pytest.mark.parametrize("n_classes", [0, 3])
def test_outputs_attention_and_loss_follow_the_formula(n_classes):
    model, prompts = random_case(n_classes)
    trace, losses = jax.tree.map(np.asarray, forward(model, prompts))
    assert trace.cell_attention == pytest.approx([*softmax(model.score[:3]), 0, 0, 0, 0], abs=1e-6)
    for line, row in np.ndindex(2, 11):
        outputs, attention = by_the_formula(model, prompts, line, row)
        answer = prompts.answers[line, row]
        if n_classes:
            loss = -log_softmax(outputs[:3]) @ answer[:3]
        else:
            loss = (outputs[0] - answer[0]) ** 2 / 2
        assert trace.outputs[line, row, :3] == pytest.approx(outputs[:3], abs=1e-4)
        assert trace.row_attention[line, row] == pytest.approx(attention, abs=1e-5)
        assert losses[line, row] == pytest.approx(loss, rel=1e-3, abs=1e-4)


def test_an_answer_reaches_only_later_rows_of_its_own_prompt():
    model, prompts = random_case(3)
    changed = prompts.answers.copy()
    changed[1, 5, :3] = np.roll(changed[1, 5, :3], 1)
    before = np.asarray(forward(model, prompts)[0].outputs)
    after = np.asarray(forward(model, prompts._replace(answers=changed))[0].outputs)
    assert np.argwhere((before != after).any(axis=-1)).tolist() == [[1, 6], [1, 7]]


def test_shrinking_takes_a_fixed_length_off_each_columns_embedding():
    model, _ = random_case(3)
    position = model.position.copy()
    position[2] *= 0.01
    model = eqx.tree_at(lambda m: m.position, model, position)
    norms = np.array([np.linalg.norm(position[j == OWNER]) for j in range(3)])
    expected = np.maximum(norms - 0.1 * np.sqrt(13 * np.array([2, 1, 3])), 0)
    shrunk = eqx.filter_jit(lambda m: m.shrink(0.1).position_norms())(model)
    assert expected[1] == 0 < expected[0]
    assert np.asarray(shrunk)[:3] == pytest.approx(expected, abs=1e-5)
