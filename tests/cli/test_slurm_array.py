"""slurm/array.sh with Slurm's variables, and a `jetsurf` that only keeps the shards' books."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "slurm" / "array.sh"
SHARDS = 20
FAKE = f"""#!/bin/bash
[[ $1 == "my model" && $2 == --worker && " $FAILING " != *" $SLURM_ARRAY_TASK_ID "* ]] || exit 3
for ((shard = ${{3%/*}}; shard < {SHARDS}; shard += ${{3#*/}})); do
  [[ -e shards/$shard ]] || echo "$SLURM_ARRAY_TASK_ID" >> shards/$shard
done
"""


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "shards").mkdir()
    (tmp_path / "jetsurf").write_text(FAKE)
    (tmp_path / "jetsurf").chmod(0o755)

    def run(job, tasks, failing=(), only=None):
        """Start the tasks side by side, and give those that failed."""
        array = {"JOB_ID": job, "TASK_MIN": min(tasks), "TASK_MAX": max(tasks), "TASK_COUNT": len(tasks)}
        shared = {f"SLURM_ARRAY_{name}": str(value) for name, value in array.items()}
        shared |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FAILING": " ".join(map(str, failing))}
        started = {
            task: subprocess.Popen(
                ["bash", SCRIPT, "my model"], cwd=tmp_path, env=shared | {"SLURM_ARRAY_TASK_ID": str(task)}
            )
            for task in only or tasks
        }
        return [task for task, process in started.items() if process.wait(60)]

    return run


def workers(folder):
    """The task that made each shard."""
    return [int(path.read_text()) for path in (folder / "shards").iterdir()]


@pytest.mark.parametrize("tasks", [[5], [1, 2, 3], [3, 7], [0, 4, 8, 12], [0, 1, 6, 9]])
def test_any_array_shares_all_shards(submit, tmp_path, tasks):
    assert not submit(1, tasks)
    assert (len(workers(tmp_path)), set(workers(tmp_path))) == (SHARDS, set(tasks))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("failing", [[3], [3, 4], [0, 3, 7]])
def test_submitting_the_failed_tasks_again_finishes_the_job(submit, tmp_path, failing):
    assert submit(1, range(8), failing) == failing
    assert len(workers(tmp_path)) < SHARDS
    assert not submit(2, failing)
    assert len(workers(tmp_path)) == SHARDS


def test_a_requeued_task_keeps_its_rank(submit, tmp_path):
    assert submit(1, [2, 5, 11], failing=[5]) == [5]
    assert not submit(1, [2, 5, 11], only=[5])
    assert len(workers(tmp_path)) == SHARDS
