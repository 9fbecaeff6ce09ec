from dataclasses import replace
from math import e, inf, nan

import numpy as np
import pytest
import torch

from waco.search.walk import walk
from waco.training.fitting import Course, fit, fit_together
from waco.training.ranking import focused_loss, misordered, plain_hinge_loss, regret
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem

SPMM = Problem.parse("spmm:32")


def loss(costs, seconds):
    return float(focused_loss(torch.tensor([costs], dtype=torch.float32), torch.tensor([seconds])))


def test_the_loss_asks_for_log_times_up_to_a_constant_and_ignores_padding():
    assert loss([7, 8], [1.0, e]) == pytest.approx(0, abs=1e-6)
    assert loss([0, 0], [1.0, e]) == pytest.approx(0.5 - 0.025)
    assert loss([0, 0, -7], [1.0, e, nan]) == loss([0, 0], [1.0, e])
    assert loss([0, 0], [1.0, inf]) > loss([0, 0], [1.0, e])


def test_an_error_costs_more_where_a_schedule_is_fast_or_is_believed_to_be():
    seconds, truth = [1.0, 1.0, 1.0, e, e], [0, 0, 0, 1, 1]
    assert loss([0, 0, 0.3, 1, 1], seconds) > 5 * loss([0, 0, 0, 1, 1.3], seconds) > loss(truth, seconds)
    assert loss([0, 0, 0, 1, 0], seconds) > 5 * loss([0, 0, 0, 1, 2], seconds)


def test_operations_share_one_waconet_and_keep_their_own_heads(examples, world, target):
    architecture, made = examples
    opposite = [
        replace(one, seconds={choice: 1e-8 / time for choice, time in one.seconds.items()}) for one in made
    ]
    courses = [Course(name, some[:16], some[40:]) for name, some in (("spmm", made), ("sddmm", opposite))]
    models = fit_together(architecture, courses, epochs=1) + fit_together(architecture, courses, epochs=6)
    np.testing.assert_array_equal(*(model.weights["waconet.kernels.1"] for model in models[:2]))
    costs = [
        model.score(model.feature(world.pattern(99, True), SPMM, target), world.choices) for model in models
    ]
    assert np.corrcoef(costs[2:])[0, 1] < -0.5
    assert [steps for steps, _, _ in models[2].provenance["curve"]] == [16, 32, 48, 64, 80, 96]


def test_plain_hinge_and_misordered_count_each_pair_once():
    costs, seconds = torch.tensor([[0.0, 3, 2, 9]]), torch.tensor([[1.0, 2, 4, nan]])
    assert float(plain_hinge_loss(costs, seconds)) == pytest.approx(2 / 3)
    assert misordered(costs, seconds) == pytest.approx(1 / 3)


def test_fine_tuning_learns_a_new_machine_and_keeps_the_old_choices(trained, examples, world, target):
    architecture, made = examples
    newcomer = (("family", "new"),)
    elsewhere = [
        replace(one, inputs={**one.inputs, "threads": 3.0}, seconds={**one.seconds, newcomer: 1e-5})
        for one in made[:10]
    ]
    model = fit("spmm", architecture, elsewhere[:8], elsewhere[8:], epochs=12, start=trained.model)
    assert (trained.model.trained_threads, model.trained_threads) == ((1, 1), (1, 8))
    assert len(model.graph) == len(trained.model.graph) + 1
    for blocked in (False, True):
        feature = model.feature(world.pattern(100, blocked), SPMM, replace(target, threads=8))
        found = [choice for choice, _ in walk(model, feature, 2) if choice != newcomer]
        assert world.seconds(found[0], blocked) < 1.2e-4
        assert model.score(feature, [newcomer]) < np.median(model.score(feature, world.choices))


def test_regret_is_the_speed_lost():
    costs, seconds = torch.tensor([[3.0, 1, 2, 0, -5]]), torch.tensor([[1.0, 4, 2, inf, nan]])
    assert [regret(costs, seconds, count) for count in (1, 2, 3, 10)] == [1, 0.75, 0.5, 0]


@pytest.mark.parametrize("blocked", [False, True])
def test_the_first_choice_suits_an_unseen_pattern(trained, world, target, blocked):
    for seed in range(100, 105):
        feature = trained.model.feature(world.pattern(seed, blocked), SPMM, target)
        [(choice, _)] = walk(trained.model, feature, 1)
        assert world.seconds(choice, blocked) < 1.2e-4


def test_the_stored_weights_are_those_of_the_best_late_epoch(trained, examples, world, target):
    best = min(trained.scores[len(trained.scores) // 2 :], key=lambda score: score.loss)
    assert trained.model.provenance["validation"]["epoch"] == best.epoch
    costs, seconds = [], []
    for seed, example in list(enumerate(examples[1]))[40:]:
        feature = trained.model.feature(world.pattern(seed, seed % 2), SPMM, target)
        costs.append(trained.model.score(feature, list(example.seconds)).tolist())
        seconds.append(list(example.seconds.values()))
    assert float(focused_loss(torch.tensor(costs), torch.tensor(seconds))) == pytest.approx(
        best.loss, rel=1e-3
    )


def test_an_input_that_never_varied_has_no_effect(trained, world, target):
    sparse = world.pattern(100, True)
    np.testing.assert_array_equal(
        trained.model.feature(sparse, SPMM, target),
        trained.model.feature(sparse, SPMM, replace(target, threads=64)),
    )


def test_an_input_that_varied_is_held_to_its_trained_range(examples, world, target):
    architecture, made = examples
    varied = [replace(one, inputs={**one.inputs, "width": 4.0 + seed % 2}) for seed, one in enumerate(made)]
    model = fit("spmm", architecture, varied[:6], varied[6:8], epochs=1)
    narrow, wide, wider = (
        model.feature(world.pattern(0, True), Problem.parse(f"spmm:{width}"), target)
        for width in (16, 32, 999)
    )
    assert not np.allclose(narrow, wide)
    np.testing.assert_array_equal(wide, wider)


def test_an_unknown_setting_scores_nan(trained, world, target):
    feature = trained.model.feature(world.pattern(0, True), SPMM, target)
    known = world.choices[0]
    costs = trained.model.score(feature, [known, (*known, ("new", "1")), (("family", "new"),)])
    assert np.isnan(costs).tolist() == [False, True, True]
    assert len(trained.model.score(feature, [])) == 0


def test_a_matrix_model_refuses_a_tensor(trained, world, target):
    matrix = world.pattern(0, True)
    tensor = replace(matrix, shape=(*matrix.shape, 64), indices=(*matrix.indices, matrix.coordinates[0]))
    with pytest.raises(InputError, match="2 dimensions"):
        trained.model.feature(tensor, SPMM, target)


def test_training_is_seeded_and_copes_with_failed_and_unseen_choices(examples):
    architecture, made = examples
    broken, unseen = (("family", "broken"),), (("family", "unseen"),)
    training = [replace(one, seconds={**one.seconds, broken: inf}) for one in made[:6]]
    validation = [replace(made[6], seconds={**made[6].seconds, unseen: 1e-9})]
    first, again, other = (
        fit("spmm", architecture, training, validation, epochs=1, seed=s) for s in (1, 1, 2)
    )
    for name, weight in first.weights.items():
        assert np.isfinite(weight).all()
        np.testing.assert_array_equal(weight, again.weights[name])
    assert not np.array_equal(first.weights["head_cost.weight"], other.weights["head_cost.weight"])
    assert not {broken, unseen} & {first.vocabulary.decode(row) for row in first.graph.tokens}
    assert first.provenance["validation"]["top_10_regret"] > 0.99
