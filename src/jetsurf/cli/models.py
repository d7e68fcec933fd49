"""`train`, `refine`, `sample` and `score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import say
from jetsurf.cli import options as o

if TYPE_CHECKING:
    from jetsurf.models.model import Model

ModelPath = Annotated[Path, Argument(help="A trained model's folder, or a truth such as prongs-100.")]


def train(
    kind: Annotated[str, Argument(help="A density, such as continuous or gpt, or a tagger, such as tagger or pet.")],
    files: o.Files,
    out: Annotated[Path, Option(help="The model's folder. The same command there resumes.")],
    preset: Annotated[str, Option(help="small or paper.")] = "small",
    steps: Annotated[int | None, Option(help="A budget in steps.")] = None,
    epochs: Annotated[float | None, Option(help="A budget in epochs.")] = None,
    minutes: Annotated[float | None, Option(help="A budget in minutes.")] = None,
    features: o.Features = None,
    seed: o.Seed = None,
    changes: o.Changes = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    unit: o.Unit = None,
    device: o.Device = "auto",
    checkpoint_minutes: Annotated[float, Option(help="The longest time between checkpoints.")] = 5,
    tensorboard: o.Tensorboard = False,
) -> None:
    """Train a density or a tagger."""
    import jetsurf

    jets = jetsurf.stream(files, **o.reading_options(classes, columns, label, tree, unit))
    settings: dict[str, Any] = {"preset": preset, "seed": seed or 0, "device": device}
    settings |= {"steps": steps, "epochs": epochs, "minutes": minutes}
    settings |= {} if features is None else {"features": features}
    settings |= o.refuse_reserved(o.parse_changes(changes), "kind", "jets", "out", "checkpoint_minutes", "tensorboard")
    say("Read the jets ...")
    model = jetsurf.train(kind, jets, out, checkpoint_minutes=checkpoint_minutes, tensorboard=tensorboard, **settings)
    losses = ", ".join(f"{name} {loss:.4g}" for name, loss in model.record["history"][-1]["validation"].items())
    say(f"Trained {kind} for {model.record['steps_done']:,} steps. Last validation loss: {losses}. Stored in {out}.")


def refine(
    model: ModelPath,
    files: o.Files,
    out: Annotated[Path, Option(help="A new folder for the refined density.")],
    refiner: Annotated[str, Option(help="The kind of tagger that tells its jets from real ones.")] = "tagger",
    preset: Annotated[str, Option(help="Of that tagger: small or paper.")] = "small",
    seed: o.Seed = None,
    changes: o.Changes = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    unit: o.Unit = None,
    device: o.Device = "auto",
) -> None:
    """Make a density more like real jets."""
    import jetsurf

    jets = jetsurf.stream(files, **o.reading_options(classes, columns, label, tree, unit))
    settings: dict[str, Any] = {"refiner": refiner, "preset": preset, "seed": seed or 0, "device": device}
    jetsurf.refine(model, jets, out, **settings | o.refuse_reserved(o.parse_changes(changes), "model", "jets", "out"))
    say(f"Stored in {out}.")


def _load(path: Path, device: str, changes: list[str] | None, top_k: int | None) -> "Model":
    from jetsurf.models.density import Density
    from jetsurf.models.loading import load
    from jetsurf.nets.hardware import announce_device

    model = load(path, device=device, **o.refuse_reserved(o.parse_changes(changes), "path", "device"))
    announce_device(model.device)
    if isinstance(model, Density):
        return model.with_top_k(top_k)
    if top_k is not None:
        raise JetsurfError(f"top_k needs a model of tokens, and {model.kind} is not one")
    return model


def sample(
    model: ModelPath,
    out: Annotated[Path, Option(help="A .parquet, .root or .h5 file.")],
    jets: Annotated[int, Option("--jets", "-n", help="Jets per class.")] = 10_000,
    classes: Annotated[str | None, Option("--classes", "--class", help="As in qcd,top.  [default: all]")] = None,
    seed: o.Seed = None,
    top_k: o.TopK = None,
    changes: o.Changes = None,
    worker: o.WorkerOption = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Draw jets from a density."""
    from jetsurf.pipeline.sampling import sample_to_file
    from jetsurf.pipeline.shards import Worker

    density = _load(model, device, changes, top_k)
    names = density.classes if classes is None else [name.strip() for name in classes.split(",")]
    share = Worker.parse(worker, device)
    if sample_to_file(density, out, jets, names, seed=seed or 0, worker=share, overwrite=overwrite):
        say(f"{out} holds {jets:,} jets per class: {', '.join(names)}.")


def score(
    model: ModelPath,
    files: o.Files,
    out: Annotated[Path, Option(help="A .parquet, .npz or .csv file, with a row for each jet.")],
    signal: o.Signal = None,
    background: o.Background = None,
    top_k: o.TopK = None,
    changes: o.Changes = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    unit: o.Unit = None,
    worker: o.WorkerOption = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Score jets with a density's likelihood ratio or with a tagger.

    Without --signal and --background, a model of more than two classes writes a column for each class.
    """
    import jetsurf
    from jetsurf.pipeline.scoring import score_to_file
    from jetsurf.pipeline.shards import Worker

    jets = jetsurf.stream(files, **o.reading_options(classes, columns, label, tree, unit))
    scorer = _load(model, device, changes, top_k)
    jets = jets.as_input(scorer.settings.features)
    share = Worker.parse(worker, device)
    if score_to_file(scorer, jets, out, (signal, background), worker=share, overwrite=overwrite):
        say(f"{out} holds the scores.")
