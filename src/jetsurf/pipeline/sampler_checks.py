"""Whether a density draws from the ln p that it reports. Unlike a calibration, this needs no overlap of its classes."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import norm

from jetsurf.base.seeds import derive_seed, generator
from jetsurf.jets import Jets
from jetsurf.models.density import Density
from jetsurf.stats.checks import SAMPLER_NATS, check_calibration, sampler_difference
from jetsurf.stats.conditions import Check, Outcome, worst

_SEED = derive_seed(0, "sampler checks")
GATHERED_JETS = 100  # per class
_MOVED_JETS = 1500  # per class, coordinate and side
_WIDENING = 1.5  # of a further constituent's spread, so that the log ratio varies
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


def _against_extended(density: Density, jet_class: str, first: Jets, second: Jets) -> Sides:
    """ln p(x) - ln p(x without a random constituent c) - ln q(c), on jets as drawn and on others with a c from q.

    q is a Gaussian in (ln pT, Δη, Δφ). A constant that is missing from every constituent's ln p shows only here.
    """
    rng = generator(_SEED, jet_class)
    points = np.stack([np.log(first.pt[first.mask]), first.deta[first.mask], first.dphi[first.mask]], axis=1)
    q = norm(points.mean(axis=0), np.clip(_WIDENING * points.std(axis=0), 1e-3, [np.inf, np.inf, np.pi / 5]))

    def log_ratio(whole: Jets, rest: Jets, extra: np.ndarray) -> np.ndarray:
        of_whole = np.where(whole.multiplicity > density.cap, -np.inf, density.log_prob(whole, jet_class))
        with np.errstate(invalid="ignore"):
            return of_whole - density.log_prob(rest, jet_class) - q.logpdf(extra).sum(axis=1)

    taken = np.arange(first.pt.shape[1]) == rng.integers(first.multiplicity)[:, None]
    removed = np.stack([np.log(first.pt[taken]), first.deta[taken], first.dphi[taken]], axis=1)
    shorter = first.with_kinematics(np.where(taken, 0, first.pt), first.deta, first.dphi)
    added = q.rvs((len(second), 3), random_state=rng)
    pt, deta, dphi = map(np.column_stack, zip(second.columns, (np.exp(added[:, 0]), *added.T[1:]), strict=True))
    longer = Jets(pt, deta, dphi, cap=density.cap + 1, unit="GeV")
    return log_ratio(first, shorter, removed), log_ratio(longer, second, added)


def measure_sampler(density: Density, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Pairs of arrays, (class, 2, jets), for `judge_sampler`.

    A user's own density may gather its ln p by the formula that it evaluates, so it is tested against its jets too.
    """
    drawn = [density.sample_with_log_prob(GATHERED_JETS, name, seed=_SEED) for name in classes]
    found = {}
    if all(gathered is not None for _, gathered in drawn):
        pairs = [
            (gathered, density.log_prob(jets, name)) for name, (jets, gathered) in zip(classes, drawn, strict=True)
        ]
        found["sampler"] = np.array(pairs)
    if "code" in density.code_version():  # which only a user's own class has
        samples = {name: density.sample(6 * _MOVED_JETS, name, seed=_SEED) for name in classes}
        for check, against in (("moved", _against_moved), ("extended", _against_extended)):
            found[check] = np.array([against(density, name, jets[::2], jets[1::2]) for name, jets in samples.items()])
    return found


def judge_sampler(name: str, classes: Sequence[str], measured: Mapping[str, np.ndarray]) -> dict[str, Check]:
    quantity = f"the difference between the {name}'s sampler and its log_prob, in nats,"
    pairs = measured.get("sampler")
    difference = None if pairs is None else sampler_difference(pairs[:, 0].ravel(), pairs[:, 1].ravel())
    checks = {"sampler": Check.all_of([SAMPLER_NATS.hold(quantity, difference)])}
    for check, others in (("moved", "moved ones"), ("extended", "ones with a further constituent")):
        if check in measured:
            checks[check] = Check.all_of(
                condition
                for jet_class, sides in zip(classes, measured[check], strict=True)
                for condition in check_calibration(f"the {name}'s {jet_class} jets against {others}", *sides).conditions
            )
    return checks


def sampler_outcome(checks: Mapping[str, Check]) -> Outcome:
    """Many densities give a further constituent so low a chance that `extended` cannot pass. It can still fail."""
    return worst(check.outcome for name, check in checks.items() if name != "extended" or check.outcome == "failed")
