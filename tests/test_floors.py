import ast
from graphlib import TopologicalSorter
from pathlib import Path

import jetsurf

FLOORS = [
    "base",
    "jets",
    "io stats",
    "nets",
    "models",
    "training",
    "pipeline",
    "evaluation",
    "studies",
    "report",
    "workflow",
    "jetsurf",
    "cli",
]
HEIGHT = {name: height for height, names in enumerate(FLOORS) for name in names.split()}
ROOT = Path(jetsurf.__file__).parent
FILES = {
    ".".join(p.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): p for p in ROOT.rglob("*.py")
}


def imported_by(module):
    """The modules of jetsurf that any import statement names, also inside functions."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in names}
    return found & FILES.keys()


IMPORTS = {module: imported_by(module) for module in FILES}


def floor(module):
    """The package's own files, such as the list of its public names, lie between the reports and the command."""
    name = [*module.split("."), ""][1]
    return name if name in HEIGHT else "cli" if name == "__main__" else "jetsurf"


def test_a_floor_imports_only_from_those_under_it():
    pairs = [(module, other) for module in FILES for other in IMPORTS[module] if floor(other) != floor(module)]
    assert [(module, other) for module, other in pairs if HEIGHT[floor(other)] >= HEIGHT[floor(module)]] == []


def test_no_files_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(FILES)  # its error names the circle


def test_the_commands_for_curves_and_models_import_no_study():
    reached, waiting = set(), {"jetsurf.cli.curves", "jetsurf.cli.models"}
    while waiting:
        reached |= waiting
        waiting = {other for module in waiting for other in IMPORTS[module]} - reached - {"jetsurf"}
    assert "jetsurf.pipeline.scoring" in reached
    assert [module for module in reached if floor(module) in ("studies", "workflow")] == []
