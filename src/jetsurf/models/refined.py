"""`refined`: any density, corrected by a classifier that tells its jets from real ones."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from jetsurf.base.seeds import generator
from jetsurf.jets import Jets, concatenate
from jetsurf.models.density import BLOCK, Density, Sampled
from jetsurf.models.tagger import Tagger
from jetsurf.stats.estimate import Estimate

_FEWEST_KEPT = 0.15  # of the base's draws. M is lowered until so many are kept, which bounds the time to sample
_CLIPPED_SHARES = 0.005, 0.01, 0.02, 0.04, 0.08, _FEWEST_KEPT  # of the base's jets, whose odds lie above M
_SPARE_DRAWS = 1.1, 16  # a factor and a number, so that one round of draws is nearly always enough


def refiner_classes(label: int) -> tuple[str, str]:
    """What the refiner calls the real and the generated jets of the base's class with that index."""
    return f"real {label}", f"generated {label}"


class Refined(Density):
    """p(jet | class) = p_base w / Z, where w = min(real over generated odds of the `refiner`, M).

    Each draw of the base is kept with the chance w / M. Z is the mean of w over the base's jets, which is measured,
    so ln p is exact up to a constant per class. `statistics` holds ln M, and ln Z with its error.
    """

    kind = "refined"
    takes_features = True
    base: Density
    refiner: Tagger

    @classmethod
    def of(cls, base: Density, refiner: Tagger, draws: int, seed: int) -> Self:
        """Measure M and Z on so many fresh `draws` of each class."""
        statistics: dict[str, list[float]] = {"log_ceiling": [], "log_z": [], "log_z_error": []}
        for label in range(len(base.classes)):
            rng = generator(seed, "normalise", label)
            samples = (base.sample_from(rng, min(8 * BLOCK, draws - k), label)[0] for k in range(0, draws, 8 * BLOCK))
            log_odds = np.concatenate([refiner.score(jets, *refiner_classes(label)) for jets in samples])
            for log_ceiling in np.quantile(log_odds, 1 - np.array(_CLIPPED_SHARES)).tolist():
                kept = Estimate.of_mean(np.exp(np.minimum(log_odds - log_ceiling, 0)))
                if kept.value >= _FEWEST_KEPT:
                    break
            measured = log_ceiling, log_ceiling + math.log(kept.value), kept.error / kept.value
            for values, value in zip(statistics.values(), measured, strict=True):
                values.append(value)
        settings = cls.Settings(cap=base.cap, features=base.settings.features)
        return cls(settings, base.classes, statistics, base=base, refiner=refiner).eval()

    def atoms(self) -> dict[str, list[float]]:
        return self.base.atoms()

    def kept_share(self, label: int) -> float:
        """Z / M, of the base's draws."""
        return math.exp(self.statistics["log_z"][label] - self.statistics["log_ceiling"][label])

    def _log_chance(self, jets: Jets, label: int) -> np.ndarray:
        """ln (w / M)."""
        return np.minimum(self.refiner.score(jets, *refiner_classes(label)) - self.statistics["log_ceiling"][label], 0)

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        (factor, spare), share = _SPARE_DRAWS, self.kept_share(label)
        kept: list[Jets] = []
        gathered: list[np.ndarray] = []
        while (missing := count - sum(map(len, kept))) > 0:
            jets, of_base = self.base.sample_from(rng, int(factor * missing / share) + spare, label, with_log_prob)
            log_chance = self._log_chance(jets, label)
            keep = rng.random(len(jets)) < np.exp(log_chance)
            kept.append(jets[keep])
            if of_base is not None:
                gathered.append((of_base + log_chance)[keep] - math.log(share))
        return concatenate(kept)[:count], np.concatenate(gathered)[:count] if gathered else None

    def log_prob_batch(self, jets: Jets, label: int) -> np.ndarray:
        return self.log_probs_batch(jets, [label])[0]

    def log_probs_batch(self, jets: Jets, labels: Sequence[int]) -> np.ndarray:
        log_weights = [self._log_chance(jets, label) - math.log(self.kept_share(label)) for label in labels]
        return self.base.log_probs(jets, [self.classes[label] for label in labels]) + log_weights

    def scoring_batch(self) -> int:
        return 8 * BLOCK  # the base and the refiner make their own batches
