"""The choice of finalists, on costs that are planted."""

from itertools import islice

from waco.search.surrogate import Surrogate


def choice(family, unroll, stream="no"):
    return (("family", family), ("unroll", str(unroll)), ("stream", stream))


COSTS = {
    choice(family, unroll): cost + 0.001 * unroll
    for family, cost in (("a", 0.0), ("b", 0.05), ("c", 0.08), ("hopeless", 2.0))
    for unroll in range(8)
}


def pick(surrogate, count, seconds=None):
    taken = []
    for proposal in islice(surrogate.proposals(seconds or {}, taken), count):
        taken.append(proposal)
    return taken


def test_the_cheapest_comes_first_and_then_other_families_that_could_win():
    taken = pick(Surrogate(COSTS), 6)
    assert taken[0] == choice("a", 0)
    assert {one[0][1] for one in taken[:3]} == {one[0][1] for one in taken} == {"a", "b", "c"}


def test_a_surprise_draws_the_next_finalists_to_its_family():
    seconds = {choice("a", 0): 2e-4, choice("b", 0): 2e-4, choice("c", 0): 1e-4, choice("a", 1): None}
    taken = pick(Surrogate(COSTS), 3, seconds)
    assert {one[0][1] for one in taken} == {"c"} and not set(taken) & set(seconds)


def test_a_doubted_knob_is_tried_sooner():
    costs = {choice("a", 0, "no"): 0.0, choice("a", 1, "no"): 0.08, choice("a", 0, "yes"): 0.08}
    assert pick(Surrogate(costs), 2)[1] == choice("a", 0, "yes")
    assert pick(Surrogate(costs, {"unroll"}), 2)[1] == choice("a", 1, "no")


def test_every_choice_is_proposed_once():
    assert sorted(pick(Surrogate(COSTS), 99)) == sorted(COSTS)


def test_proposals_end_sooner_the_surer_the_model_is():
    prices = dict.fromkeys(COSTS, 0.002)
    counts = [len(pick(Surrogate(COSTS, error=error, prices=prices), 99)) for error in (0.003, 0.05, 0.2)]
    assert 1 == counts[0] < counts[1] < counts[2] < len(COSTS)


def test_a_dear_choice_must_promise_more():
    costs = {choice("a", 0): 0.0, choice("b", 0): 0.02}
    for price, expected in ((0.01, "a"), (0.1, "b")):
        prices = {choice("a", 0): price, choice("b", 0): 0.002}
        assert pick(Surrogate(costs, error=0.001, prices=prices), 9) == [choice(expected, 0)]
