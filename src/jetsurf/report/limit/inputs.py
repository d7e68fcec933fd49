"""What a limit holds for: the jets' weights and features, and what each set of features adds."""

from collections.abc import Mapping

from jetsurf.evaluation.results import GivenJets, Results, named_inputs
from jetsurf.report.limit.intervals import COLUMNS, cells, intervals_figure
from jetsurf.report.names import Names
from jetsurf.report.style import Drawing
from jetsurf.report.wording import Statements, Table, describe_features, describe_jets, listed, shown_pair
from jetsurf.studies.limit.scans import FeatureSets

_LISTED_COLUMNS = 20


def _effective_numbers(names: Names, given: GivenJets) -> str:
    effective = given.effective_jets or {}
    return listed([f"{x:,.0f} of {given.jets[name]:,} for {names.jet_class(name)}" for name, x in effective.items()])


def state_inputs(results: Results) -> Statements:
    scope, names, statements = results.scope, Names.of(results.settings), []
    if scope.data.effective_jets:
        how = "to one pT spectrum, on top of any event weights" if scope.flattened else "by their event weights"
        claim = f"The jets are weighted {how}, in training and in every number."
        numbers = _effective_numbers(names, scope.data)
        detail = f"Errors rest on the effective numbers of jets, (Σw)² / Σw². They are {numbers}."
        if scope.test and scope.test.effective_jets:
            detail += f" Those of your test jets are {_effective_numbers(names, scope.test)}."
        statements.append((claim, detail))
    if left_out := scope.left_out:
        more = [f"{len(left_out) - _LISTED_COLUMNS} more"] * (len(left_out) > _LISTED_COLUMNS)
        claim = f"The study leaves out these columns of constituents: {listed([*left_out[:_LISTED_COLUMNS], *more])}."
        statements.append((claim, "A tagger that sees them may beat the limit."))
    return statements


def _scans(results: Results) -> Mapping[tuple[str, ...], FeatureSets]:
    """Of many classes, by each pair's names."""
    each: dict[tuple[str, ...], Results] = {shown_pair(own): own for own in map(results.of_pair, results.pairs)}
    return {pair: scan for pair, own in (each or {(): results}).items() if (scan := own.part(FeatureSets))}


def _meaning_of_the_sets(scan: FeatureSets) -> str:
    sets = (f"{name} is {describe_features(named_inputs(x.features))}" for name, x in scan.feature_sets.items())
    return f"Of each constituent, {'; '.join(sets)}"


def features_table(results: Results) -> Table | None:
    if not (scans := _scans(results)):
        return None
    first = next(iter(scans.values()))
    efficiencies = sorted(next(iter(first.feature_sets.values())).limit, key=float)
    rows = []
    for pair, scan in scans.items():
        for key in efficiencies:
            for name, found in scan.feature_sets.items():
                efficiency, *figures = cells(key, found.limit[key])
                rows.append([*pair, efficiency, name, *figures])
    title = (
        f"The best possible rejection with each set of features, from models of its own. {_meaning_of_the_sets(first)}."
    )
    return Table(title, [*("Signal", "Background") * bool(results.pairs), COLUMNS[0], "Features", *COLUMNS[1:]], rows)


def features_figures(results: Results) -> dict[str, Drawing]:
    if not (scans := _scans(results)):
        return {}
    limits = {
        ", ".join(filter(None, [" against ".join(pair), name])): found.limit
        for pair, scan in scans.items()
        for name, found in scan.feature_sets.items()
    }
    notes = describe_jets(results.stored_scope(), "a set of features"), _meaning_of_the_sets(next(iter(scans.values())))
    return {"features": intervals_figure(limits, notes)}
