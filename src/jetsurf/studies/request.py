"""From a study's name or TOML file, and the user's changes, to checked settings."""

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.files import PathLike, as_path
from jetsurf.base.settings import Settings, check_names
from jetsurf.evaluation.given_taggers import PATH
from jetsurf.models.registry import truth_by_name
from jetsurf.studies.definition import Study
from jetsurf.studies.settings import TwoClassSettings
from jetsurf.training.settings import overlay

STUDIES = ("limit", "coverage", "surf", "language", "gaussian")
_LONGEST_NAME = 60
_OF_LIMIT = ("pairs", "features", "flatten", "decorrelate")


class ReadingOptions(Settings):
    label: str | None = None
    classes: str | list[str] | dict[str, str | list[str]] | None = None
    columns: dict[str, str | int | None] | None = None
    tree: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Request:
    name: str
    study: Study[Any]
    parts: list[str]
    settings: TwoClassSettings
    data: list[str]  # from the TOML file
    reading: dict[str, Any]
    test: Any  # the user's own held-out jets, or None
    taggers: Mapping[str, Any]


def _read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        maxima.check(path.stat().st_size, maxima.DESCRIPTION_BYTES, "bytes")
        try:
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise JetsurfError(f"not valid TOML: {error}") from None


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        old = merged.get(name)
        if isinstance(old, dict) and isinstance(value, Mapping):
            # Another kind or preset starts afresh, since the old one's settings may mean nothing to it.
            fresh = value.get("kind", old.get("kind")) != old.get("kind") or "preset" in value
            merged[name] = overlay({key: old[key] for key in old if key == "kind" or not fresh}, value)
        else:
            merged[name] = value
    return merged


def over_preset(presets: Mapping[str, dict[str, Any]], *layers: Mapping[str, Any]) -> dict[str, Any]:
    """The preset that the last layer to name one asks for, changed by each layer in turn. None changes nothing."""
    layers = tuple({key: value for key, value in layer.items() if value is not None} for layer in layers)
    preset = next((layer["preset"] for layer in reversed(layers) if "preset" in layer), "small")
    check_names([preset], presets, "preset")
    return functools.reduce(_merge, layers, presets[preset]) | {"preset": preset}


def _beside(toml: Path, entry: Any, what: str) -> str:
    """Paths in a TOML file are relative to it."""
    if not isinstance(entry, str):
        raise JetsurfError(f"{toml}: {what} must be paths, not {entry!r}")
    name, equals, path = entry.partition("=")
    if not equals or "/" in name or (toml.parent / entry).exists():
        name, equals, path = "", "", entry
    return f"{name}{equals}{toml.parent / as_path(path)}"


def _all_beside(toml: Path, listed: Any, what: str) -> list[str]:
    return [_beside(toml, entry, what) for entry in (listed if isinstance(listed, list) else [listed])]


def _tagger_beside(toml: Path, tagger: Any) -> Any:
    if isinstance(tagger, dict):
        return tagger | {PATH: _tagger_beside(toml, tagger.get(PATH))}
    paths = _all_beside(toml, tagger, "taggers")
    if isinstance(tagger, list):
        return paths
    return paths[0] if Path(paths[0]).exists() or not truth_by_name(tagger, {}) else tagger


def _named_taggers(taggers: Any) -> dict[str, Any]:
    if not isinstance(taggers, Mapping):
        raise JetsurfError('taggers must be given by name, as in taggers={"ParT": "scores.root"}')
    for name in taggers:
        if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise JetsurfError(f"{name!r} cannot be the name of a tagger; use up to {_LONGEST_NAME} characters")
    return dict(taggers)


def parse_request(name_or_toml: PathLike, changes: Mapping[str, Any]) -> Request:
    """`changes` are settings, options for reading, `test` and `taggers`."""
    name, written, data, changes = str(name_or_toml), {}, [], dict(changes)
    test, taggers = changes.pop("test", None), changes.pop("taggers", None)
    taggers = {} if taggers is None else _named_taggers(taggers)
    if name not in STUDIES and (name.lower().endswith(".toml") or as_path(name).is_file()):
        path = as_path(name)
        written = _read_toml(path)
        name, data = written.pop("study", "surf"), _all_beside(path, written.pop("data", []), "data")
        own_test, own_taggers = _all_beside(path, written.pop("test", []), "test"), written.pop("taggers", {})
        test = own_test or None if test is None else test
        taggers = {key: _tagger_beside(path, x) for key, x in _named_taggers(own_taggers).items()} | taggers
    check_names([name], STUDIES, "study")
    study: Study[Any] = import_module(f"jetsurf.studies.{name}").STUDY
    if (test is not None or taggers) and not study.takes_taggers:
        raise JetsurfError(f"the study {name} takes no test jets or taggers of your own; the study limit does")
    if taggers and test is None:
        raise JetsurfError("a tagger needs jets that it has not trained on; give them with --test, or as `test`")
    values = over_preset(study.presets, written, changes)
    if others := [key for key in _OF_LIMIT if key in values and key not in study.settings.model_fields]:
        raise JetsurfError(f"the study {name} takes no `{others[0]}`; the study limit does")
    options = ReadingOptions.parse({key: values.pop(key) for key in ReadingOptions.model_fields if key in values})
    settings = study.settings.parse(values)
    if taggers and "limit" not in study.choose_parts(settings):
        raise JetsurfError("your taggers are held against the limit, so `parts` needs bound or optimum")
    return Request(name, study, study.choose_parts(settings), settings, data, options.model_dump(), test, taggers)
