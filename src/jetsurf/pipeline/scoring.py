"""Scoring to a file, in shards, with the record of whether the scores are their jets' exact ratio."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jetsurf.base import cautions, files
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.progress import progress
from jetsurf.io.scores import (
    CONSTITUENTS,
    JET_ID,
    LOG_P,
    LOGIT,
    WRITERS,
    Rows,
    class_checksum,
    score_checksums,
    write_scores,
)
from jetsurf.io.stream import Census, JetStream
from jetsurf.io.tables import open_tables
from jetsurf.io.writing import check_ending
from jetsurf.jets import Jets, class_index
from jetsurf.jets.classes import choose_pair, class_key
from jetsurf.jets.extras import WEIGHT
from jetsurf.jets.identity import checksum
from jetsurf.models.density import Density, log_ratio
from jetsurf.models.model import Model
from jetsurf.models.scorer import Scorer
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.sampler_checks import judge_sampler, measure_sampler, sampler_outcome
from jetsurf.pipeline.shards import Shards, Worker

SHARD, GPU_SHARD = 4096, 32768  # no batch is larger than its shard
_LISTED_WARNINGS = 5


class _Scored(NamedTuple):
    rows: Rows
    warnings: Sequence[str]


def _write_shard(scored: _Scored, path: Path) -> None:
    write_scores(path, lambda: [scored.rows], {"warnings": scored.warnings}, overwrite=True)


def _rows(model: Scorer, jets: Jets, census: Census, pair: tuple[str, ...], first: int) -> Rows:
    names = np.array([*census.classes, ""])
    rows = {"label": names[jets.labels_in(census.classes)]}
    if isinstance(model, Density):
        log_probs = model.log_probs(jets, pair)
        if len(pair) == 2:
            rows["score"] = log_ratio(log_probs[0], log_probs[1], jets, first)
        rows |= {LOG_P + name: values for name, values in zip(pair, log_probs, strict=True)}
    elif len(pair) > 2 and isinstance(model, Tagger):
        logits = model.score(jets)
        rows |= {LOGIT + name: logits[:, model.classes.index(name)] for name in pair}
    else:
        rows["score"] = model.score(jets, *pair)
    rows |= {CONSTITUENTS: jets.multiplicity, JET_ID: jets.ids}
    if WEIGHT in census.per_jet:
        rows[WEIGHT] = jets.per_jet[WEIGHT].astype(np.float64)
    return rows


def drawn_from(model: Density, census: Census, pair: tuple[str, ...]) -> bool:
    """Whether the jets of these classes are whole, independent samples of this model, by their recorded origins."""
    if WEIGHT in census.per_jet:  # with event weights, they follow another density
        return False
    for name in map(class_key, pair):
        origins = [origin for origin in census.origins if origin.jet_class == name]
        found = [(count, census.checksums[other]) for other, count in census.counts.items() if class_key(other) == name]
        recorded = sum(origin.count for origin in origins), checksum(origin.checksum for origin in origins)
        if (
            found != [recorded]
            or {(origin.model, origin.top_k) for origin in origins} != {(model.fingerprint, model.top_k or 0)}
            or len({origin.seed for origin in origins}) < len(origins)
        ):
            return False
    return True


def _chosen(model: Scorer, classes: Sequence[str | None]) -> tuple[str, ...]:
    if len(model.classes) != 2 and not any(classes):
        return model.classes
    if len(classes) == 1:
        return (str(classes[0]),)
    if len(classes) == 2:
        return choose_pair(model.classes, *classes)
    return tuple(model.classes[class_index(model.classes, str(name))] for name in classes)


def _warnings(shards: Shards[_Scored]) -> list[str]:
    """Those of all workers, in this run or an earlier one."""
    found = list(dict.fromkeys(message for shard in range(shards.count) for message in shards[shard].warnings))
    if len(found) > _LISTED_WARNINGS:
        found[_LISTED_WARNINGS:] = [f"Scoring gave {len(found) - _LISTED_WARNINGS:,} more warnings."]
    for message in found:
        cautions.warn(message)
    return found


def score_to_file(
    model: Model | Scorer,
    source: JetStream,
    out: Path,
    classes: Sequence[str | None],
    *,
    worker: Worker,
    overwrite: bool = False,
    check_sampler: bool = True,
) -> bool:
    """Write a row for every jet, in the input's order. Says whether all are done.

    `classes` are the signal and the background, either of which may be None, or one class for its ln p alone.
    Three or more get a column each, and so do all of a model of so many if none is named.
    With `check_sampler`, an exact ratio's file records whether its density draws from the ln p that it reports.
    """
    check_ending(out, WRITERS)
    if not isinstance(model, Scorer):
        raise JetsurfError(f"{model.kind} is neither a density nor a tagger, and cannot score")
    top_k = model.top_k if isinstance(model, Density) else None
    pair = _chosen(model, classes)
    census = worker.processes.census(source)
    own = tuple(name for name in pair if isinstance(model, Density) and drawn_from(model, census, (name,)))
    exact = len(own) > 1
    size = GPU_SHARD if isinstance(model, Model) and model.device.type == "cuda" else SHARD
    key = files.digest("score", model.fingerprint, census.fingerprint, pair, top_k, exact, *[size] * (size != SHARD))

    def read(shard: int, path: Path) -> _Scored:
        with reading(path), open_tables(path) as (table,):
            pieces = list(table.pieces(table.columns))
            rows = {name: np.concatenate([piece[name] for piece in pieces]) for name in table.columns}
            if len(rows["label"]) != min(size, census.jets - shard * size):
                raise JetsurfError("it is damaged; delete it and run again")
            return _Scored(rows | {"label": rows["label"].astype(str)}, table.description.get("warnings", ()))

    shards = Shards(out, key, math.ceil(census.jets / size), worker, overwrite, _write_shard, read)

    def score_shard(shard: int, jets: Jets) -> None:
        with cautions.recording() as warnings:
            rows = _rows(model, jets, census, pair, shard * size)
        shards.add(shard, _Scored(rows, warnings), sum(column.nbytes for column in rows.values()))

    def work(mine: list[int]) -> None:
        left = set(mine)
        with progress(f"scoring with {model.kind}", len(mine)) as update:
            for shard, jets in enumerate(source.in_blocks(size) if mine else ()):
                if shard in left:
                    score_shard(shard, jets)
                    left.remove(shard)
                    update(len(mine) - len(left))
                if not left:
                    break

    def stored() -> Iterator[Rows]:
        return (shards[shard].rows for shard in range(shards.count))

    def merge() -> None:
        description: dict[str, Any] = {"job": key, "kind": model.kind, "model": model.fingerprint, "cap": model.cap}
        description |= {"generated": bool(census.origins), "warnings": _warnings(shards)}
        labels = [census.classes[class_index(census.classes, name)] for name in own]
        if len(pair) > 2:
            seals = {name: checksum(class_checksum(rows, name) for rows in stored()) for name in labels}
            description |= {"classes": pair, "top_k": top_k, "seals": seals}
        elif len(pair) == 2:
            description |= {"signal": pair[0], "background": pair[1], "top_k": top_k, "exact": exact}
        if exact and len(pair) == 2:
            sums = [score_checksums(*(rows["score"][rows["label"] == name] for name in labels)) for rows in stored()]
            description["seal"] = [checksum(side) for side in zip(*sums, strict=True)]
        if exact and check_sampler and isinstance(model, Density):
            description["sampler"] = sampler_outcome(judge_sampler(model.kind, own, measure_sampler(model, own)))
        write_scores(out, stored, description, overwrite=overwrite)

    return shards.run(work, merge)
