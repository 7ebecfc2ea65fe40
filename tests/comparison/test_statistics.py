import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from zoo.comparison.statistics import accuracy_interval, difference_interval, units_of

TRIALS = 1500


def simulated(random, signers, clips, seeds, skill, signer_spread, seed_spread):
    """Signers differ, so do training runs, and a hard clip is hard for every run."""
    units = np.repeat(np.arange(signers), clips)
    ease = random.normal(0, signer_spread, signers)[units] + random.normal(0, 1, len(units))
    luck = random.normal(0, seed_spread, (len(skill), seeds, 1))
    return random.random((*luck.shape[:2], len(units))) < expit(
        np.reshape(skill, (-1, 1, 1)) + ease + luck
    ), units


def true_accuracy(skill, *spreads):
    return stats.norm(skill, np.linalg.norm([1, *spreads])).expect(expit)


@pytest.mark.parametrize(
    ("signers", "clips", "seeds", "signer_spread", "seed_spread"),
    [
        (10, 100, 1, 0.6, 0),
        (5, 60, 3, 0.6, 0.2),
        (10, 50, 5, 0.2, 0.3),
        (200, 1, 1, 0, 0),
        (200, 1, 3, 0, 0.2),
    ],
)
def test_intervals_cover_a_known_truth_about_95_times_in_100(
    signers, clips, seeds, signer_spread, seed_spread
):
    random, spreads = np.random.default_rng(0), (signer_spread, seed_spread)
    first, second = true_accuracy(1.5, *spreads), true_accuracy(2, *spreads)
    covered = np.zeros(2)
    for _ in range(TRIALS):
        (worse, better), units = simulated(random, signers, clips, seeds, (1.5, 2), *spreads)
        alone, paired = accuracy_interval(worse, units), difference_interval(worse, better, units)
        covered += alone.low <= first <= alone.high, paired.low <= first - second <= paired.high
    assert covered / TRIALS == pytest.approx([0.955, 0.955], abs=0.025)


def test_independent_clips_give_wilsons_interval():
    correct = np.arange(1000)[None] < 900
    expected = stats.binomtest(900, 1000).proportion_ci(method="wilson")
    assert accuracy_interval(correct, np.arange(1000))[1:] == pytest.approx(expected, abs=2e-4)


def test_signers_give_the_paired_t_interval():
    (first, second), units = simulated(np.random.default_rng(1), 8, 500, 1, (1, 2), 1, 0)
    expected = stats.ttest_rel(
        *(x.reshape(8, -1).mean(1) for x in (first, second))
    ).confidence_interval()
    assert difference_interval(first, second, units)[1:] == pytest.approx(expected, abs=2e-4)


def test_a_perfect_score_is_not_certain_and_three_clips_decide_nothing():
    perfect, units = np.ones((1, 200), bool), np.arange(200)
    assert 0.97 < accuracy_interval(perfect, units).low < 0.99
    assert difference_interval(units[None] > 2, perfect, units).high > 0


def test_few_or_unknown_signers_are_not_units():
    assert units_of(list("aabbccdd")).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert units_of(list("aabb")).tolist() == units_of([""] * 4).tolist() == [0, 1, 2, 3]
