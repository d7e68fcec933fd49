"""Energy-flow polynomials, D2 and N-subjettiness, for many jets at once. All have the angular exponent β = 1."""

import itertools
from collections.abc import Callable

import numpy as np

from jetsurf.jets import kinematics

# The connected graphs with up to four edges. A pair of digits is an edge.
GRAPHS = (
    *("", "01", "01 01", "01 02"),
    *("01 01 01", "01 01 02", "01 02 03", "01 12 23", "01 02 12"),
    *("01 01 01 01", "01 01 01 02", "01 01 02 02", "01 01 02 12"),
    *("01 01 02 03", "01 01 12 23", "01 12 12 23", "01 02 12 03", "01 12 23 03"),
    *("01 02 03 04", "01 12 23 34", "01 02 03 34"),
)
FOUR_POINT = slice(13, 18)  # four vertices and four edges: the five of JetNet's W1
PRODUCTS = [
    factors
    for count in (2, 3, 4)
    for factors in itertools.combinations_with_replacement(range(1, len(GRAPHS)), count)
    if sum(len(GRAPHS[k].split()) for k in factors) <= 4
]
_PAIRS_AT_ONCE = 2**17

Columns = tuple[np.ndarray, np.ndarray, np.ndarray]  # as `Jets.columns`


def _in_batches(columns: Columns, width: int, compute: Callable[..., np.ndarray]) -> np.ndarray:
    """Run `compute` on float64 (pT, Δη, Δφ) of jets of one multiplicity at a time. Empty jets get NaN."""
    counts = np.count_nonzero(columns[0], axis=1)
    result = np.full((len(counts), width), np.nan)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // _PAIRS_AT_ONCE)):
            result[rows] = compute(*(values[rows, :count].astype(np.float64) for values in columns))
    return result


def _squared_angles(eta: np.ndarray, phi: np.ndarray, other_eta: np.ndarray, other_phi: np.ndarray) -> np.ndarray:
    """ΔR² from each of the first directions to each of the others, (jets, first, others)."""
    turn = np.abs(phi[:, :, None] - other_phi[:, None])
    if turn.max() > np.pi:
        turn = np.minimum(turn, 2 * np.pi - turn)
    return np.square(turn, out=turn) + np.square(eta[:, :, None] - other_eta[:, None])


def _connected(pt: np.ndarray, eta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    z = pt / kinematics.transverse_momentum(pt, eta, phi)[:, None]
    squared = _squared_angles(eta, phi, eta, phi)
    angle = np.sqrt(squared)

    def along(edge: np.ndarray, weights: np.ndarray | float = 1) -> np.ndarray:
        """Sum out the vertex at the far end of an edge."""
        return (edge @ (z * weights)[..., None])[..., 0]

    one, two, three, four = map(along, (angle, squared, squared * angle, squared * squared))
    path = along(angle, one)
    detour = (angle * z[:, None]) @ angle
    triangle = along(detour * angle)
    at_last_vertex = [
        *(1, one, two, one**2),
        *(three, two * one, one * one**2, one * path, triangle),
        *(four, three * one, two**2, along(detour * squared)),
        *(two * one**2, two * path, one * along(squared, one), triangle * one, along(detour * detour)),
        *((one**2) ** 2, path**2, one**2 * path),
    ]
    return np.stack([(z * term).sum(axis=1) for term in at_last_vertex], axis=1)


def energy_flow(columns: Columns) -> np.ndarray:
    """The 36 polynomials of degree up to 4, `GRAPHS` and then their `PRODUCTS`, with z = pT / jet pT as in JetNet."""
    connected = _in_batches(columns, len(GRAPHS), _connected)
    return np.column_stack([connected, *(connected[:, factors].prod(axis=1) for factors in PRODUCTS)])


def d2(polynomials: np.ndarray) -> np.ndarray:
    """e₃ / e₂³, from `energy_flow`. NaN for a jet with a single direction."""
    total, pair, triangle = (polynomials[:, GRAPHS.index(graph)] for graph in ("", "01", "01 02 12"))
    with np.errstate(invalid="ignore"):
        return (triangle / 6) * total**3 / (pair / 2) ** 3


def _subjettiness(pt: np.ndarray, eta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    jets, count = pt.shape
    rows, slots = np.arange(jets), np.arange(count)
    momenta = np.stack(kinematics.cartesian(pt, eta, phi))
    hardness, rapidity, azimuth = pt**2, eta.copy(), phi.copy()
    alive = np.ones(pt.shape, bool)
    distance = np.minimum(hardness[:, :, None], hardness[:, None]) * _squared_angles(eta, phi, eta, phi)
    distance[:, slots, slots] = np.inf
    taus = np.zeros((jets, 3))
    for left in range(count - 1, 0, -1):
        kept, gone = np.divmod(distance.reshape(jets, -1).argmin(axis=1), count)
        momenta[:, rows, kept] += momenta[:, rows, gone]
        px, py, pz, energy = momenta[:, rows, kept]
        hardness[rows, kept], azimuth[rows, kept] = px**2 + py**2, np.arctan2(py, px)
        rapidity[rows, kept] = np.arctanh(pz / energy)
        alive[rows, gone] = False
        fresh = _squared_angles(rapidity[rows, kept, None], azimuth[rows, kept, None], rapidity, azimuth)[:, 0]
        fresh = np.where(alive, fresh * np.minimum(hardness, hardness[rows, kept, None]), np.inf)
        fresh[rows, kept] = np.inf
        distance[rows, kept], distance[rows, :, kept] = fresh, fresh
        distance[rows, gone], distance[rows, :, gone] = np.inf, np.inf
        if left <= 3:
            axes = (values[alive].reshape(jets, left) for values in (rapidity, azimuth))
            taus[:, left - 1] = (pt * np.sqrt(_squared_angles(eta, phi, *axes).min(axis=2))).sum(axis=1)
    return taus / pt.sum(axis=1, keepdims=True)


def subjettiness(columns: Columns) -> np.ndarray:
    """τ₁, τ₂ and τ₃, (jets, 3), about exclusive kT axes in the E scheme, over the scalar sum of pT."""
    return _in_batches(columns, 3, _subjettiness)


def subjettiness_ratios(columns: Columns) -> np.ndarray:
    """τ21 and τ32, (2, jets). NaN where a jet has too few constituents."""
    taus = subjettiness(columns)
    return (taus[:, 1:] / np.where(taus[:, :2] > 0, taus[:, :2], np.nan)).T
