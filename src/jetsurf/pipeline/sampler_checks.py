"""Whether a density draws from the ln p that it reports. Unlike a calibration, this needs no overlap of its classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import norm, truncnorm

from jetsurf.base import maxima
from jetsurf.base.seeds import derive_seed, generator
from jetsurf.jets import Jets, class_index
from jetsurf.models.density import Density, Sampled
from jetsurf.models.multiplicities import Multiplicities
from jetsurf.stats.calibration import check_calibration
from jetsurf.stats.checks import SAMPLER_NATS, sampler_difference
from jetsurf.stats.conditions import Check, Outcome, worst

_SEED = derive_seed(0, "sampler checks")
_GATHERED_JETS = 100  # per class
_MOVED_JETS = 1500  # per class, coordinate and side
_PROBE = 0.01
_SPREAD_NATS = 1.5  # of the log ratio between moved and unmoved jets: wide enough for a slope, and they still overlap

Sides = tuple[np.ndarray, np.ndarray]


def _moved(jets: Jets, coordinate: int, step: float) -> Jets:
    """Every constituent moved in ln pT, Δη or Δφ. The Jacobian is 1."""
    log_pt, deta, dphi = step * np.eye(3)[coordinate]
    return jets.with_kinematics(jets.pt * np.exp(log_pt), jets.deta + deta, jets.dphi + dphi)


def _against_moved(density: Density, jet_class: str, first: Jets, second: Jets) -> Sides:
    """ln p(x) - ln p(x - step), on jets as drawn and on others that were moved by the step."""

    def change(jets: Jets, coordinate: int, step: float) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return density.log_prob(jets, jet_class) - density.log_prob(_moved(jets, coordinate, step), jet_class)

    found = []
    for coordinate in range(3):
        spread = np.median(np.abs(change(first[:200], coordinate, _PROBE))) / norm.ppf(0.75)
        step = _PROBE * _SPREAD_NATS / np.clip(np.nan_to_num(spread), _PROBE * _SPREAD_NATS, 1e3)
        own, other = (jets[coordinate::3] for jets in (first, second))
        found.append((change(own, coordinate, -step), -change(other, coordinate, step)))
    as_drawn, moved = (np.concatenate(side) for side in zip(*found, strict=True))
    return as_drawn, moved


def _against_gaussian(density: Density, jet_class: str, first: Jets, second: Jets) -> Sides:
    """ln p - ln q, on jets as drawn and on jets from q. Only this shows a constant that ln p lacks.

    q has the multiplicities of the `second` jets, and independent Gaussian constituents a little wider than theirs.
    It has no features, so a density with them gets constant sides, which leave the check inconclusive.
    """
    if density.settings.features:
        return np.zeros(len(first)), np.zeros(len(first))

    def coordinates(jets: Jets) -> np.ndarray:
        return np.stack([np.log(np.where(jets.mask, jets.pt, 1)), jets.deta, jets.dphi], axis=2)

    rng, points = generator(_SEED, jet_class), coordinates(second)[second.mask]
    widths = np.maximum(points.std(axis=0), 1e-3) * (1 + _SPREAD_NATS / np.sqrt(6 * second.multiplicity.mean()))
    ends = np.array([[-np.inf, -maxima.DELTA_ETA, -np.pi], [np.inf, maxima.DELTA_ETA, np.pi]])
    q = truncnorm(*(ends - points.mean(axis=0)) / widths, points.mean(axis=0), widths)
    of_count = Multiplicities([np.bincount(second.multiplicity, minlength=1 + density.cap)[1:].tolist()])

    def log_ratio(jets: Jets) -> np.ndarray:
        log_q = (q.logpdf(coordinates(jets)).sum(axis=2) * jets.mask).sum(axis=1) + of_count.log_prob(
            0, jets.multiplicity
        )
        return density.log_prob(jets, jet_class) - log_q

    log_pt, deta, dphi = np.moveaxis(q.ppf(rng.random((len(first), density.cap, 3))), 2, 0)
    filled = np.arange(density.cap) < of_count.draw(0, rng.random((len(first), 1)))
    return log_ratio(first), log_ratio(Jets(np.exp(log_pt) * filled, deta, dphi, cap=density.cap, unit="GeV"))


def gathered_and_evaluated(
    sample: Callable[[int, str, np.random.Generator], tuple[Any, np.ndarray | None]],
    log_prob: Callable[[Any, str], np.ndarray],
    classes: Sequence[str],
) -> dict[str, np.ndarray]:
    """The sampler's ln p beside `log_prob`, for a model of jets, tokens or points. Nothing if it gathers none."""
    drawn = {name: sample(_GATHERED_JETS, name, generator(_SEED, name)) for name in classes}
    if any(gathered is None for _, gathered in drawn.values()):
        return {}
    return {"sampler": np.array([(gathered, log_prob(x, name)) for name, (x, gathered) in drawn.items()])}


def measure_sampler(density: Density, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Pairs of arrays, (class, 2, jets), for `judge_sampler`.

    A user's own density may gather its ln p by the formula that it evaluates, so it is tested against its jets too.
    So is a built-in one that gathers none. The tests of those hold their normalisation.
    """

    def sample(count: int, jet_class: str, rng: np.random.Generator) -> Sampled:
        return density.sample_from(rng, count, class_index(density.classes, jet_class), with_log_prob=True)

    found, tests = gathered_and_evaluated(sample, density.log_prob, classes), {"moved": _against_moved}
    # Only a user's own class has a hash of its code.
    if any("code" in each.code_version() for each in density.modules() if isinstance(each, Density)):
        tests["normalised"] = _against_gaussian
    elif found:
        return found
    samples = {name: density.sample(6 * _MOVED_JETS, name, seed=_SEED) for name in classes}
    for check, against in tests.items():
        found[check] = np.array([against(density, name, jets[::2], jets[1::2]) for name, jets in samples.items()])
    return found


def judge_sampler(name: str, classes: Sequence[str], measured: Mapping[str, np.ndarray]) -> dict[str, Check]:
    checks = {}
    if "sampler" in measured:
        difference = sampler_difference(measured["sampler"][:, 0].ravel(), measured["sampler"][:, 1].ravel())
        quantity = f"the difference in nats between the {name}'s sampler and its log_prob"
        checks["sampler"] = Check.all_of([SAMPLER_NATS.hold(quantity, difference)])
    for check, others in (("moved", "moved ones"), ("normalised", "Gaussian ones")):
        if check in measured:
            checks[check] = Check.all_of(
                condition
                for jet_class, sides in zip(classes, measured[check], strict=True)
                for condition in check_calibration(f"the {name}'s {jet_class} jets against {others}", *sides).conditions
            )
    return checks


def sampler_outcome(checks: Mapping[str, Check]) -> Outcome:
    return worst(check.outcome for check in checks.values())
