"""Three hard partons from two splittings, among independent soft emissions."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from pydantic import Field, field_validator
from scipy.special import expit

from jetsurf.jets import Jets
from jetsurf.jets.features import FEATURE_SETS, IMPACT_PARAMETERS
from jetsurf.models.density import Sampled
from jetsurf.models.truths.factors import Normal, draw_separation, log_per_area, log_root, log_sum, square
from jetsurf.models.truths.tracks import draw_features, log_features
from jetsurf.models.truths.truth import Truth, TruthSettings

PARTONS = 3
_LEAST_LOG_EMISSION = -700  # its exponential is still a float; this changes only a ln p that is hundreds below zero


class ProngsSettings(TruthSettings):
    cap: int = Field(16, ge=1, le=40)

    @field_validator("features")
    @classmethod
    def _all_or_none(cls, features: tuple[str, ...]) -> tuple[str, ...]:
        if features not in ((), FEATURE_SETS["full"]):
            raise ValueError("prongs has a formula for kin and for full, and for no other columns")
        return features


@dataclass(frozen=True)
class Splitting:
    """A parton gives the share z of its pT to its first daughter, and the rest to the second, at an angle θ to it.

    Either ln θ is normal or, in a decay, ln(pT √(z(1 - z)) θ), which is the mass of the two in GeV.
    """

    logit_z: Normal
    log_opening: Normal
    is_decay: bool = False

    def _log_lever(self, first_pt: np.ndarray, second_pt: np.ndarray) -> np.ndarray | float:
        """ln(opening / θ), where pT √(z(1 - z)) = √(pT₁ pT₂)."""
        return 0.5 * np.log(first_pt * second_pt) if self.is_decay else 0

    def draw_separation(self, first_pt: np.ndarray, second_pt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        log_angle = self.log_opening.draw(rng, len(first_pt)) - self._log_lever(first_pt, second_pt)
        return draw_separation(rng, np.exp(log_angle))

    def log_density(self, first_pt: np.ndarray, second_pt: np.ndarray, separation: np.ndarray) -> np.ndarray:
        """ln [p(logit z) p(ln θ | pT₁, pT₂) / (2π θ²)]."""
        log_angle = log_root(square(separation))
        of_opening = self.log_opening.log_density(log_angle + self._log_lever(first_pt, second_pt))
        return self.logit_z.log_density(np.log(first_pt / second_pt)) + of_opening + log_per_area(log_angle)


@dataclass(frozen=True)
class Emission:
    """A soft constituent picks one of the partons. It is softer than that, and displaced, by log-normal amounts."""

    log_share: Normal
    log_angle: Normal

    def log_density(self, pt: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """That constituent j comes from constituent i, (j, i, jets)."""
        log_pt, log_angle = np.log(pt), log_root(square(direction - direction[:, None]))
        of_pt = self.log_share.log_density(log_pt[:, None] - log_pt)
        return of_pt + self.log_angle.log_density(log_angle) + log_per_area(log_angle)


class Process(NamedTuple):
    first: Splitting  # into a lone parton, and the parent of the other two
    second: Splitting  # symmetric in those two
    emission: Emission


class _Choices(NamedTuple):
    """Every choice of three constituents as the partons."""

    pairs: np.ndarray  # (2, pairs)
    triples: np.ndarray  # (3, triples)
    other_two: np.ndarray  # (3, triples): beside each member of a triple, the index of the pair of the others
    is_parton: np.ndarray  # (triples, constituents)


@cache
def _choices(size: int) -> _Choices:
    pairs, triples = (list(itertools.combinations(range(size), members)) for members in (2, PARTONS))
    index = {pair: k for k, pair in enumerate(pairs)}
    other_two = [(index[b, c], index[a, c], index[a, b]) for a, b, c in triples]
    is_parton = np.array([[k in triple for k in range(size)] for triple in triples])
    return _Choices(np.transpose(pairs), np.transpose(triples).copy(), np.transpose(other_two).copy(), is_parton)


class Prongs(Truth):
    """p(inside) = mean over ordered choices (a, b, c) of  first(a, b + c) second(b, c) Π_j emission(j | a, b, c).

    The product runs over the N - 3 other constituents. The map from a parent's ln pT and direction, logit z and the
    separation to its daughters' ln pT and directions has Jacobian 1. A jet of two constituents has the first
    splitting alone. With features, the density has the further factor of `tracks.py`.
    """

    kind = "prongs"
    Settings = ProngsSettings
    takes_features = True

    def atoms(self) -> dict[str, list[float]]:
        return {name: [0] for name in IMPACT_PARAMETERS if self.features}

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        jets, _ = super().sample_batch(count, label, rng, with_log_prob)
        return draw_features(jets, self.classes[label], rng) if self.features else jets, None

    def log_prob_batch(self, jets: Jets, label: int) -> np.ndarray:
        return super().log_prob_batch(jets, label) + (log_features(jets, self.classes[label]) if self.features else 0)

    def constituent_chance(self, jet_class: str) -> float:
        return {"qcd": self.between(0.62, 0.56), "top": 0.65}[jet_class]

    def process(self, jet_class: str) -> Process:
        """Top jets decay as t → b W and W → q q. QCD jets have softer splittings, at angles that know of no mass."""
        log_share = Normal(-3, 0.9)
        if jet_class == "top":
            mass_spread = self.between(0.28, 0.07)
            return Process(
                Splitting(Normal(-0.7, 0.6), Normal(math.log(115), mass_spread), is_decay=True),
                Splitting(Normal(0, 0.8), Normal(math.log(70), mass_spread), is_decay=True),
                Emission(log_share, Normal(math.log(0.07), 0.7)),
            )
        return Process(
            Splitting(Normal(-self.between(0.9, 1.4), 0.9), Normal(math.log(self.between(0.55, 0.28)), 0.45)),
            Splitting(Normal(0, self.between(1, 1.4)), Normal(math.log(self.between(0.47, 0.19)), 0.55)),
            Emission(log_share, Normal(math.log(self.between(0.075, 0.095)), 0.7)),
        )

    def terms(self, size: int) -> int:
        return size * max(math.comb(size, PARTONS), size)

    def draw_inside(
        self, size: int, jet_pt: np.ndarray, jet_class: str, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every pT comes first, since a decay's angle depends on them. Splitting k shares parton k with k + 1."""
        first, second, emission = self.process(jet_class)
        splittings, count = [first, second][: size - 1], len(jet_pt)
        soft = max(size - PARTONS, 0), count
        emitter = rng.integers(PARTONS, size=soft)

        pt = np.ones((size, count))
        for k, splitting in enumerate(splittings):
            logit_z = splitting.logit_z.draw(rng, count)
            pt[k : k + 2] = pt[k] * expit([logit_z, -logit_z])
        pt[PARTONS:] = np.take_along_axis(pt, emitter, 0) * np.exp(emission.log_share.draw(rng, soft))
        pt *= jet_pt / pt.sum(axis=0)

        direction = np.zeros((size, count), complex)
        for k, splitting in enumerate(splittings):
            first_pt, second_pt = pt[k], pt[k + 1 : PARTONS].sum(axis=0)
            separation = splitting.draw_separation(first_pt, second_pt, rng)
            direction[k : k + 2] = direction[k] + separation * [second_pt, -first_pt] / (first_pt + second_pt)
        displacement = draw_separation(rng, np.exp(emission.log_angle.draw(rng, soft)))
        direction[PARTONS:] = np.take_along_axis(direction, emitter, 0) + displacement
        return pt, direction

    def log_inside(self, pt: np.ndarray, direction: np.ndarray, jet_class: str) -> np.ndarray:
        (first, second, emission), size = self.process(jet_class), len(pt)
        if size < PARTONS:
            return log_sum(first.log_density(pt, pt[::-1], direction - direction[::-1])) - math.log(2)
        (b, c), triples, other_two, is_parton = _choices(size)
        pair_pt = pt[b] + pt[c]
        pair_direction = direction[b] + (direction[c] - direction[b]) * (pt[c] / pair_pt)
        of_second = second.log_density(pt[b], pt[c], direction[b] - direction[c])
        of_first = first.log_density(pt[triples], pair_pt[other_two], direction[triples] - pair_direction[other_two])
        terms = of_first + of_second[other_two] + _log_emissions(emission.log_density(pt, direction), is_parton)
        terms = terms.reshape(-1, pt.shape[1])
        # Swapping b and c changes nothing, so the mean over half of the ordered choices is that over all.
        return log_sum(terms) - math.log(len(terms))


def _log_emissions(log_emits: np.ndarray, is_parton: np.ndarray) -> np.ndarray:
    """Σ_j ln [(e_aj + e_bj + e_cj) / 3] over the constituents j outside each triple (a, b, c), (triples, jets)."""
    emits = np.exp(np.maximum(log_emits, _LEAST_LOG_EMISSION)) / PARTONS
    mean = is_parton @ emits
    mean[is_parton.T] = 1  # the partons are no emissions
    return np.log(mean, out=mean).sum(axis=0)
