"""From paths or arrays to jets."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io import writable
from jetsurf.io.decoding import HELD_BYTES, Decoder, with_event_ids
from jetsurf.io.file_features import Offer
from jetsurf.io.input_stream import DecodedJets, InputStream
from jetsurf.io.inputs import find_inputs
from jetsurf.io.layouts import Columns
from jetsurf.io.stream import JetStream
from jetsurf.io.weights import all_weighted, without_doubtful
from jetsurf.jets import Jets, class_index
from jetsurf.jets.classes import UNLABELLED, class_key, merge_classes, parse_labels, translate_labels
from jetsurf.jets.features import Features, feature_columns
from jetsurf.jets.units import check_unit

Classes = Sequence[str] | Mapping[str, str | Sequence[str]]


def _with_class(jets: Jets, name: str, rows: np.ndarray | bool) -> Jets:
    classes, label = parse_labels(np.where(rows, len(jets.classes), jets.label), (*jets.classes, name), len(jets))
    return jets.replace(classes=classes, label=label)


def _joined_names(text: str) -> dict[str, range]:
    """The names that `a+b+c` may hold, since a name may have a plus itself, each with the words that it spans."""
    words = text.split("+")
    spans = (range(start, stop) for start in range(len(words)) for stop in range(start + 1, len(words) + 1))
    return {name: span for span in spans if (name := "+".join(words[span.start : span.stop]).strip())}


def _check_joined(text: str, classes: Sequence[str]) -> None:
    """Each word of `a+b+c` must belong to exactly one of the classes."""
    keys = set(map(class_key, classes))
    found = {name: span for name, span in _joined_names(text).items() if class_key(name) in keys}
    uses = Counter(place for span in found.values() for place in span)
    for place, word in enumerate(text.split("+")):
        if uses[place] > 1:
            raise JetsurfError(f"{text} can be made of the classes {', '.join(found)} in two ways; rename one of them")
        if not uses[place] and not any(word.strip() in name.split("+") for name in found):
            class_index(classes, word.strip())


def _select(pieces: Iterator[Jets], classes: Classes) -> Iterator[Jets]:
    """Keep some classes, under new names if `classes` maps each new name to the old ones: a list, or `a+b`."""
    groups = classes if isinstance(classes, Mapping) else {name: [name] for name in classes}
    listed = [(old, new) for new, olds in groups.items() if not isinstance(olds, str) for old in olds]
    joined = {new: olds for new, olds in groups.items() if isinstance(olds, str)}
    pairs = listed + [(old, new) for new, text in joined.items() for old in _joined_names(text)]
    meanings = Counter(class_key(old) for old, _ in pairs)
    old_names, new_names = [old for old, _ in pairs], [new for _, new in pairs]
    seen: set[str] = set()
    for jets in pieces:
        seen.update(jets.classes)
        if twice := [name for name in jets.classes if meanings[class_key(name)] > 1]:
            raise JetsurfError(f"the class {twice[0]} is named twice")
        place = jets.labels_in(old_names)
        kept = jets[place != UNLABELLED]
        # Where a name stays, so does the file's letter case.
        all_names = merge_classes([*jets.classes, *new_names])
        label = translate_labels(place[place != UNLABELLED], new_names, all_names)
        names, label = parse_labels(label, all_names, len(kept))
        yield kept.replace(classes=names, label=label)
    for name, _ in listed:
        class_index(merge_classes(seen), name)
    for text in joined.values():
        _check_joined(text, merge_classes(seen))


def _stream(
    sources: Sequence[Any],
    label: str | None,
    classes: Classes | None,
    features: Features | None,
    unit: str | None,
    **decoding: Any,
) -> JetStream:
    check_unit(unit)
    found = find_inputs(sources)
    decoding |= {"unit": unit, "may_be_empty": len(found) > 1}
    inputs = [
        DecodedJets(x.content, decoding["columns"])
        if isinstance(x.content, Jets | JetStream)
        else Decoder(x.content, **decoding)
        for x in found
    ]

    @cache
    def needs_event_ids() -> bool:
        """A column that only some jets have is left out, and without this one a split would part an event's jets."""
        return len(inputs) > 1 and any(each.has_events() for each in inputs)

    @cache
    def lacks_some_weights() -> bool:
        return len(inputs) > 1 and len({each.has_weights() for each in inputs}) > 1

    @cache
    def offers(wanted: tuple[str, ...]) -> list[Offer]:
        return [offer for each in inputs if (offer := each.offer(wanted))]

    def labelled(names: Sequence[str]) -> Iterator[Jets]:
        for each, given in zip(inputs, found, strict=True):
            for jets in map(with_event_ids, each.pieces(names)) if needs_event_ids() else each.pieces(names):
                if given.given_class is not None:
                    yield _with_class(jets, given.given_class, True)
                else:
                    yield jets if label is None else _with_class(jets, label, jets.label == UNLABELLED)

    def pieces_with(names: Sequence[str]) -> Iterator[Jets]:
        pieces = labelled(names)
        if classes is not None:
            pieces = _select(pieces, [classes] if isinstance(classes, str) else classes)
        return without_doubtful(all_weighted(pieces) if lacks_some_weights() else pieces)

    return InputStream(pieces_with, offers, None if features is None else feature_columns(features))


def stream(
    *sources: Any,
    label: str | None = None,
    classes: Classes | None = None,
    columns: Columns | None = None,
    tree: str | None = None,
    unit: str | None = None,
    features: Features | None = None,
) -> JetStream:
    """Like `read`, but the jets stay on disk and come in pieces. `train` and `study` take the result."""
    if len(sources) == 1 and isinstance(sources[0], JetStream) and (label, classes, columns or None) == (None,) * 3:
        return sources[0] if features is None else sources[0].with_features(features)
    return _stream(sources, label, classes, features, unit, columns=columns, tree=tree)


def read(
    *sources: Any,
    label: str | None = None,
    classes: Classes | None = None,
    columns: Columns | None = None,
    tree: str | None = None,
    unit: str | None = None,
    features: Features | None = None,
) -> writable.Jets:
    """Read jets into memory, in the order given. The layout of each file is recognised by its content.

    Args:
        sources: files, folders, globs, open uproot trees, or arrays in memory, those of `vector` too.
            `"name=path"` gives all jets of a path that class.
        label: the class of jets that have none.
        classes: the classes to keep, or a mapping such as `{"higgs": ["Hbb", "Hcc"], "qcd": "qcd"}`.
        columns: your own column names by role, such as `{"pt": "pf_pt", "eta": "pf_eta", "phi": "pf_phi"}`.
            A name may be a field of records, `pf.pt`, or have an index, `pf[0]`.
        tree: the ROOT tree, HDF5 group or collection, such as `FatJet`, where a file has several with jets.
        unit: of the momenta in files and arrays, "GeV" or "MeV". Without it, what cannot be GeV is refused.
        features: "kin", "kinpid", "full", or a list of the constituents' columns. Without it, the jets have every
            standard feature that all sources have.
    """
    held_bytes = math.inf if classes is None else HELD_BYTES  # jets that are all kept need not be read twice
    jets = _stream(sources, label, classes, features, unit, columns=columns, tree=tree, held_bytes=held_bytes)
    return writable.Jets.of(jets.collect())
