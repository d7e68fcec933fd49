"""The `jetsurf` command. Each subcommand parses, calls the library and prints, and imports only when it runs."""

import signal
import sys
import warnings
from typing import Annotated

import typer

from jetsurf.base.cautions import JetsurfWarning
from jetsurf.base.errors import JetsurfError
from jetsurf.base.version import __version__
from jetsurf.cli import curves, data, models, studies
from jetsurf.cli.allocator import keep_fewer_kernels, keep_freed_memory
from jetsurf.cli.study_options import StudyCommand

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    studies.demo,
    studies.study,
    models.train,
    models.refine,
    models.sample,
    models.score,
    curves.roc,
    studies.export,
    curves.gap,
    studies.compare,
    data.inspect,
    data.convert,
    data.fetch,
):
    app.command(cls=StudyCommand if command is studies.study else None)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"jetsurf {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """How far is a jet tagger from the best possible one, and can that limit be trusted?"""


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


def main(arguments: list[str] | None = None) -> None:
    keep_freed_memory()
    keep_fewer_kernels()
    for output in (sys.stdout, sys.stderr):  # redirected on Windows, they would have no Δ, η or φ
        output.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # As an exception, SIGTERM lets unfinished files be removed.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(action="default", category=JetsurfWarning):
            warnings.showwarning = _show_warning
            app(arguments, prog_name="jetsurf")
    except (JetsurfError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)
