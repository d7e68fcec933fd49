"""A tagger that weaver has exported as ONNX, run on the user's test jets."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.progress import progress
from jetsurf.io.decoding import Decoder
from jetsurf.io.stream import JetStream
from jetsurf.io.weaver_preprocessing import Padding, Preprocessing
from jetsurf.io.weaver_variables import Columns, Variables, columns_of_jets, columns_of_table, missing_source
from jetsurf.jets.classes import class_key
from jetsurf.pipeline.given_jets import GivenTest, Rows

_BATCH = 64
_PROBED_JETS = 8
_SAME_SCORE = 1e-3
_OUTPUT_PREFIX = re.compile(r"^(score_)?(label_|(jet_|fj_)?is_?|prob)?", re.IGNORECASE)


def _output_rows(names: Sequence[str], wanted: str, role: str) -> list[int]:
    """The outputs of a class, which may be a sum such as `label_Hbb+label_Hcc`."""
    keys = [{class_key(name), class_key(_OUTPUT_PREFIX.sub("", name))} for name in names]
    found = [[row for row, own in enumerate(keys) if class_key(part) in own] for part in wanted.split("+")]
    if any(len(rows) != 1 for rows in found):
        listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
        raise JetsurfError(f"cannot tell which of its outputs {listed} is {wanted}; say so, as in FILE,{role}=OUTPUT")
    return [rows[0] for rows in found]


class _TestFile:
    """Its variables come from its own columns, as they would in weaver, or else from its jets."""

    def __init__(self, content: Any, jets: JetStream, test: GivenTest, wanted: Sequence[str]) -> None:
        self.wanted, self.path = wanted, content if isinstance(content, Path) else None
        self.decoder, stored = Decoder(content, test.reading["columns"], test.reading["tree"]), Variables([])
        if self.path:
            with self.decoder.opened() as (table, _):
                stored = Variables(table.columns)
        self.is_stored = set(wanted) <= set(stored.sources)
        first = None if self.is_stored else next(iter(jets))[:1]
        self.variables = stored if first is None else Variables(columns_of_jets(first))
        known = max(stored.sources, self.variables.sources, key=lambda sources: len(set(sources) & set(wanted)))
        if missing := [name for name in wanted if name not in known]:
            needed = ", ".join(dict.fromkeys(missing_source(name, known) for name in missing))
            where = self.path.name if self.path else "the test jets"
            raise JetsurfError(
                f"it takes {', '.join(missing)}, which {where} cannot give; add the columns {needed}, "
                "or give the tagger's scores instead"
            )
        self.columns = set().union(*(self.variables.sources[name] for name in wanted))
        self.features = [] if first is None else [name for name in first.features if f"part_{name}" in self.columns]
        self.jets = jets.with_features(self.features)

    def key(self) -> list[str]:
        """Of what the test jets' own key may not cover."""
        if self.path and self.is_stored:
            return [files.digest_file(self.path)]
        return [self.jets.census.fingerprint] if self.features else []

    def _stored(self) -> Iterator[Columns]:
        with self.decoder.opened() as (table, _):
            yield from columns_of_table(table, self.columns)

    def pieces(self, kept: np.ndarray) -> Iterator[Columns]:
        """The wanted variables of the `kept` rows."""
        start = 0
        for columns in self._stored() if self.is_stored else map(columns_of_jets, self.jets):
            rows = kept[start : start + len(next(iter(columns.values())))]
            start += len(rows)
            if rows.any():
                known = {name: columns[name][rows] for name in self.columns}
                yield {name: self.variables.compute(name, known) for name in self.wanted}


class OnnxTagger:
    """All but the scoring itself is done and checked at once."""

    def __init__(self, path: Path, description: Path | None, pair: Sequence[str], test: GivenTest, rows: Rows) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or onnxruntime reports its use to its makers
        try:
            import onnx
            import onnxruntime  # noqa: F401
        except ImportError:
            raise JetsurfError("an ONNX file needs `pip install 'jetsurf[onnx]'`") from None
        self.path, self.rows = path, rows
        with reading(path):  # this refuses weights outside the file's folder
            self.network: bytes = onnx.load(path, format="protobuf").SerializeToString()
        description = description or path.with_name("preprocess.json")
        if not description.exists():
            raise JetsurfError(f"{description}, which weaver writes, is missing; give it as {path.name},FILE.json")
        self.preprocessing = Preprocessing.read(description)
        names, roles = self.preprocessing.output_names, zip(pair, ("signal", "background"), strict=True)
        self.outputs = [_output_rows(names, *role) for role in roles] if len(names) > 1 else None
        sources = zip(test.inputs, test.whole_files(), strict=True)
        self.files = [_TestFile(each.content, jets, test, self.preprocessing.variables) for each, jets in sources]
        self._description = files.digest_file(description)
        self._check_padding()

    @property
    def columns(self) -> set[str]:
        """Those of the test jets that it sees."""
        return set().union(*(file.columns for file in self.files))

    def key(self) -> object:
        """Of all that the scores depend on, beside the test jets' own key."""
        stored = [key for file in self.files for key in file.key()]
        return [hashlib.sha256(self.network).hexdigest(), self._description, self.outputs, stored]

    def _session(self) -> Any:
        """Anew for each use, since its threads would not survive in a worker process."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self.path.parent))
        return onnxruntime.InferenceSession(self.network, options, providers=["CPUExecutionProvider"])

    def _pieces(self) -> Iterator[Columns]:
        for index, file in enumerate(self.files):
            yield from file.pieces(self.rows.kept[self.rows.file == index])

    def _run(self, session: Any, variables: Columns, padding: Padding) -> Iterator[np.ndarray]:
        """The outputs, batch by batch, (jets, classes)."""
        taken = session.get_inputs()
        fixed = next((each.shape[0] for each in taken if isinstance(each.shape[0], int)), None)
        count, size = len(next(iter(variables.values()))), fixed or _BATCH
        for start in range(0, count, size):
            rows = np.minimum(start + np.arange(size), count - 1)[: fixed or count - start]
            inputs = self.preprocessing.inputs({name: x[rows] for name, x in variables.items()}, padding)
            output = session.run(None, {each.name: inputs[each.name] for each in taken})[0].reshape(len(rows), -1)
            if output.shape[1] != len(self.preprocessing.output_names):
                raise JetsurfError(f"it has {output.shape[1]} outputs per jet, which its output_names do not list")
            yield output[: count - start].astype(np.float64)

    def _check_padding(self) -> None:
        """weaver does not record how it padded. A network that heeds its mask gives the same either way."""
        with closing(self._pieces()) as pieces:  # type: ignore[type-var]
            first = next(pieces)
        shortest = np.argsort(self.rows.multiplicity[: len(next(iter(first.values())))])[:_PROBED_JETS]
        probed = {name: values[shortest] for name, values in first.items()}
        with reading(self.path):
            session = self._session()
            if unknown := [each.name for each in session.get_inputs() if each.name not in self.preprocessing.groups]:
                raise JetsurfError(f"it takes {', '.join(unknown)}, which its preprocessing file does not describe")
            wrapped, constant = (np.vstack(list(self._run(session, probed, x))) for x in ("wrap", "constant"))
        if np.isfinite(constant).all() and not np.allclose(wrapped, constant, rtol=_SAME_SCORE, atol=_SAME_SCORE**2):
            raise JetsurfError(
                'its outputs depend on the padding, which weaver does not export; add "pad_mode": "wrap" or '
                '"constant" to each input in its preprocessing file, as its data configuration has it'
            )

    def score(self) -> np.ndarray:
        """ln(signal / background) of each test jet, from probabilities or from logits."""
        session, parts, done = self._session(), [], 0
        with progress(f"scoring with {self.path.name}", len(self.rows.ids)) as update:
            for output in (x for piece in self._pieces() for x in self._run(session, piece, "wrap")):
                parts.append(output if self.outputs is None else output[:, [*self.outputs[0], *self.outputs[1]]])
                update(done := done + len(output))
        outputs = np.vstack(parts)
        if np.isnan(outputs).any():
            raise JetsurfError(f"it gives NaN for test jet {np.argwhere(np.isnan(outputs))[0, 0]}")
        if self.outputs is None:
            return outputs[:, 0]
        with np.errstate(all="ignore"):
            logits = np.log(outputs) if 0 <= outputs.min() <= outputs.max() <= 1 else outputs
            signal, background = (logsumexp(x, axis=1) for x in np.split(logits, [len(self.outputs[0])], axis=1))
            return np.where(signal == background, 0, signal - background)
