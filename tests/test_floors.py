import ast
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
    "cli",
]
HEIGHT = {name: height for height, names in enumerate(FLOORS) for name in names.split()}


def test_a_floor_imports_only_from_those_under_it():
    root, upward = Path(jetsurf.__file__).parent, set()
    for path in root.glob("*/**/*.py"):
        floor = path.relative_to(root).parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            parts = (node.module or "").split(".") if isinstance(node, ast.ImportFrom) else []
            if parts[:1] == ["jetsurf"] and parts[1:] and parts[1] != floor and HEIGHT[parts[1]] >= HEIGHT[floor]:
                upward.add((path.name, node.module))
    assert upward == {("container.py", "jetsurf.io.writing")}  # the public shortcut `Jets.write`
