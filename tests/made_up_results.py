"""Results of the limit study without its training: the scores are Gaussian, and the interval is laid around them."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.stats import norm
from support import toy_jets

from jetsurf.evaluation.curves import summarise_curve
from jetsurf.evaluation.limit import Comparison, Coverage, Interval, Limit, LimitBand, Standing, Truthful
from jetsurf.evaluation.lower_bound import LowerBound
from jetsurf.evaluation.regions import passing_background
from jetsurf.evaluation.results import GivenJets, Results, Run, Scope
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.stats.roc import EFFICIENCIES, Curve

POINT, KEYS, JETS = WorkingPoint(0.5), ("0.3", "0.5", "0.8"), 20_000
SEPARATION = 2.7  # of the classes' means, in widths
REASON, REMEDY = "the AUC of real against generated qcd jets is 0.61, and must be at most 0.55", "more training"


def true_rejection(efficiency):
    return 1 / norm.sf(SEPARATION + norm.isf(efficiency))


@cache
def curve(noise):
    exact = np.random.default_rng(0).normal([[SEPARATION], [0]], 1, (2, JETS))
    return Curve(tuple(exact + np.random.default_rng(round(100 * noise)).normal(0, noise, exact.shape)))


@cache
def summary(noise):
    return summarise_curve(curve(noise), "real jets", POINT, also=[WorkingPoint(float(key)) for key in KEYS])


def interval(efficiency, verdict, scale=1):
    """Without a verdict, only the bound is known."""
    truth, grounds = scale * true_rejection(efficiency), ([], []) if verdict == "supported" else ([REASON], [REMEDY])
    if verdict is None:
        return Interval(truth**0.95, None, None, "inconclusive", [], [])
    return Interval(truth**0.95, truth, truth**1.07, verdict, *grounds)


def standing(noise, efficiency, limit):
    found = curve(noise).rejection(efficiency)
    shares = (end and found.value / end for end in (limit.value, limit.upper))
    return Standing(found.value, found.low, found.high, *shares, min(found.value / limit.lower, 1))


def results_of(study, parts, **settings):
    scope = Scope("top", "qcd", 128, GivenJets({"top": JETS, "qcd": JETS}, "0" * 16))
    return Results(study, scope, POINT, parts, None, {}, [], {}, {"preset": "small"} | settings, Run({}, {}, {}))


def limit_results(verdict="supported", taggers=(), bounding_score="mean of all", seen=None, losses=False, **settings):
    """`seen` changes the first tagger's comparison."""
    limit = {key: interval(float(key), verdict) for key in KEYS}
    along = [interval(efficiency, verdict) for efficiency in EFFICIENCIES]
    band = LimitBand(EFFICIENCIES, *np.array([(x.lower, x.value, x.upper) for x in along], float).T)
    standings, comparisons = {}, {}
    for index, name in enumerate(taggers):
        noise = 0.35 + 0.15 * index
        standings[name] = {key: standing(noise, float(key), limit[key]) for key in KEYS}
        passing = passing_background(toy_jets(2 * JETS), curve(noise), curve(0.2), 0.5) if losses else {}
        found = Comparison("scores.root", summary(noise), True, [], [], passing)
        comparisons[name] = replace(found, **(seen or {})) if index == 0 else found
    curves = {"tagger": summary(0.3), bounding_score: summary(0.2)}
    bound = LowerBound(bounding_score, {}, {}, curves, {}, summary(400), {})
    return results_of("limit", {"bound": bound, "limit": Limit(limit, band, standings, comparisons)}, **settings)


def coverage_results(runs):
    """Each run is a verdict, and its estimate over the truth."""
    truthful = []
    for number, (verdict, scale) in enumerate(runs, 1):
        optimum = {key: true_rejection(float(key)) for key in KEYS}
        limit = {key: interval(float(key), verdict, scale) for key in KEYS}
        inside = {key: x.lower <= optimum[key] <= (x.upper or np.inf) for key, x in limit.items()}
        truthful.append(Truthful(f"prongs-{100 * number}", 5000 * number, optimum, limit, inside))
    return results_of("coverage", {"coverage": Coverage(truthful)})
