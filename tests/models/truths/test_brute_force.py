"""The truths' likelihoods against their definitions: every order of the constituents, and every tree, one by one."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from jetsurf import Jets
from jetsurf.jets import concatenate
from jetsurf.models.truths.named import named_truth


class Parton(NamedTuple):
    pt: float
    direction: complex
    width: float


def merged(constituents):
    pt = sum(each.pt for each in constituents)
    direction = sum(each.pt * each.direction for each in constituents) / pt
    width = math.sqrt(sum(each.pt * abs(each.direction - direction) ** 2 for each in constituents) / pt)
    return Parton(pt, direction, width)


def normal(x, mean, spread):
    return -(((x - mean) / spread) ** 2) / 2 - math.log(spread * math.sqrt(2 * math.pi))


def splitting(a, b, process):
    angle, z = abs(a.direction - b.direction), a.pt / (a.pt + b.pt)
    opening = (a.pt + b.pt) * math.sqrt(z * (1 - z)) * angle if process.is_decay else angle
    of_z = normal(math.log(z / (1 - z)), *process.logit_z)
    return of_z + normal(math.log(opening), *process.log_opening) - math.log(2 * math.pi * angle**2)


def emission(parton, soft, process):
    angle = abs(soft.direction - parton.direction)
    of_pt = normal(math.log(soft.pt / parton.pt), *process.log_share)
    return of_pt + normal(math.log(angle), *process.log_angle) - math.log(2 * math.pi * angle**2)


def prongs_in_order(constituents, process):
    partons, total = constituents[:3], 0
    if len(partons) > 1:
        total += splitting(partons[0], merged(partons[1:]), process.first)
    if len(partons) > 2:
        total += splitting(partons[1], partons[2], process.second)
    for soft in constituents[3:]:
        total += np.logaddexp.reduce([emission(each, soft, process.emission) for each in partons]) - math.log(3)
    return total


def trees(constituents, radiation, later):
    """ln p of each tree whose leaves are these constituents, from left to right."""
    size = len(constituents)
    if size == 1:
        yield 0
    for k in range(1, size):
        left, right = constituents[:k], constituents[k:]
        a, b = merged(left), merged(right)
        angle, logit_z = abs(a.direction - b.direction), math.log(a.pt / b.pt)
        of_a, of_b = radiation.log_ratios(merged(constituents).width, logit_z)
        node = radiation.log_chances(size)[k - 1] + normal(logit_z, *radiation.logit_z(k, size - k))
        node -= math.log(2 * math.pi * angle**2)
        node += normal(math.log(a.width / angle), *of_a) if len(left) > 1 else 0
        node += normal(math.log(b.width / angle), *of_b) if len(right) > 1 else 0
        for below in itertools.product(trees(left, later, later), trees(right, later, later)):
            yield node + sum(below)


def shower_in_order(constituents, process):
    jet = merged(constituents)
    of_mass = normal(math.log(jet.pt * jet.width), *process.log_mass) if len(constituents) > 1 else 0
    return of_mass + np.logaddexp.reduce([*trees(constituents, process.first, process.later)])


def brute_force(truth, jet, jet_class):
    columns = (column[jet.mask].tolist() for column in jet.columns)
    constituents = [Parton(pt, complex(deta, dphi), 0) for pt, deta, dphi in zip(*columns, strict=True)]
    in_order, process = {"prongs": prongs_in_order, "shower": shower_in_order}[truth.kind], truth.process(jet_class)
    orders = [in_order(order, process) for order in itertools.permutations(constituents)]
    whole = merged(constituents)
    return (
        stats.binom.logpmf(len(constituents) - 1, truth.cap - 1, truth.constituent_chance(jet_class))
        + stats.norm.logpdf(math.log(whole.pt), math.log(500), 0.1)
        + stats.norm.logpdf([whole.direction.real, whole.direction.imag], 0, 0.005).sum()
        + np.logaddexp.reduce(orders)
        - math.log(len(orders))
    )


@pytest.mark.parametrize(("name", "cap"), [("prongs-10", 6), ("prongs-2000", 6), ("shower-10", 5), ("shower-2000", 5)])
def test_the_fast_likelihood_is_the_sum_over_every_history(name, cap):
    truth = named_truth(name, cap=cap)
    drawn = [truth.sample(2000, jet_class) for jet_class in truth.classes]
    one_of_each_size = [jets[np.unique(jets.multiplicity, return_index=True)[1]] for jets in drawn]
    unlike_either = Jets([[90, 80, 70, 60, 50]], [[0.9, -0.9, 0, 0.01, 0.5]], [[0, 0.3, -1, -1, 1.5]], "qcd")
    jets = concatenate([*one_of_each_size, unlike_either])
    assert set(jets.multiplicity) == set(range(1, cap + 1))
    for jet_class in truth.classes:
        expected = [brute_force(truth, jets[k], jet_class) for k in range(len(jets))]
        np.testing.assert_allclose(truth.log_prob(jets, jet_class), expected, rtol=1e-10, atol=1e-8)
