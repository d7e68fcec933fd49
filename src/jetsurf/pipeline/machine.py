"""The machine that a study runs on, and how many of its stages it can take at once."""

import multiprocessing
import os
import platform
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import say
from jetsurf.base.version import __version__
from jetsurf.nets.hardware import choose_device
from jetsurf.pipeline.pool import in_a_fork
from jetsurf.training.processes import Processes

_BYTES_PER_CPU_WORKER = 2**30
_BYTES_PER_GPU_WORKER = 3 * 2**30  # on the host, with CUDA's libraries, and as much again on the GPU


@dataclass(frozen=True)
class Machine:
    versions: Mapping[str, str]
    hardware: Mapping[str, str | int | None]

    @staticmethod
    def describe(device: torch.device, processes: Processes) -> "Machine":
        on_gpu = device.type == "cuda"
        name = torch.cuda.get_device_name(device) if on_gpu else torch.cpu.get_capabilities().get("cpu_name")
        libraries = {name: version(name) for name in ("torch", "numpy", "scipy")}
        hardware = {
            "device": name or platform.machine(),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads(),
            "processes": processes.size,
            "system": f"{platform.system()} {platform.machine()}",
        }
        return Machine({"jetsurf": __version__, "python": platform.python_version(), **libraries}, hardware)


@dataclass(frozen=True)
class Workers:
    """Where a study's stages run. A single worker is this process."""

    machine: Machine
    gpus: Sequence[int | None]  # each worker's, or None for the CPU
    one_thread: bool = False  # in each stage, since the number of threads changes the rounding

    @staticmethod
    def alone(device: str, processes: Processes) -> "Workers":
        chosen = choose_device(device)
        return Workers(Machine.describe(chosen, processes), [chosen.index])

    @staticmethod
    def choose(device: str, processes: Processes) -> "Workers":
        """Unless there is only one, this process does not start CUDA, which would be of no use to its forks."""
        asked, threads = _count_in("JETSURF_WORKERS"), torch.get_num_threads()
        if os.environ.get("JETSURF_WORKERS") and not asked:
            raise JetsurfError(f"JETSURF_WORKERS must be a whole number from 1, not {os.environ['JETSURF_WORKERS']!r}")
        if sys.platform != "linux" or processes.size > 1 or multiprocessing.current_process().daemon:
            return Workers.alone(device, processes)
        with one_thread():
            if (asked or _cores()) == 1:
                return replace(Workers.alone(device, processes), one_thread=True)
            try:
                machine, room = in_a_fork(lambda: _survey(device))
            except Exception as error:  # its type depends on the cause
                cause = str(error).strip().partition("\n")[0].partition(". ")[0]
            else:
                return Workers(machine, _spread(room, asked, threads), one_thread=True)
        alone = Workers.alone(device, processes)  # which fails if the device is at fault
        say(
            f"The stages run one at a time, because a worker process cannot start ({cause}). "
            "They run side by side in a process that has not yet used CUDA, as with the command `jetsurf study`."
        )
        return alone

    def announce(self) -> None:
        hardware, gpus = self.machine.hardware, ", ".join(f"cuda:{gpu}" for gpu in dict.fromkeys(self.gpus))
        where = "the CPU" if None in self.gpus else f"{gpus} ({hardware['device']})"
        how = f"workers: {len(self.gpus)}" if len(self.gpus) > 1 else f"threads: {hardware['threads']}"
        say(f"Running on {where} ({how}).")

    @contextmanager
    def threads(self) -> Iterator[None]:
        with one_thread() if self.one_thread else nullcontext():
            yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Forks inherit this, and need it: OpenMP's threads do not survive a fork, and a fork that wants them hangs."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(before)


def _survey(device: str) -> tuple[Machine, dict[int, int]]:
    """The machine, and how many workers each of the GPUs to use has memory for. It fails in a useless fork."""
    if torch.cuda.device_count():
        torch.cuda.init()
    torch.ones(1, requires_grad=True).sum().backward()
    chosen = choose_device(device)
    gpus = [] if chosen.type == "cpu" else [chosen.index] if ":" in str(device) else range(torch.cuda.device_count())
    room = {gpu: torch.cuda.get_device_properties(gpu).total_memory // _BYTES_PER_GPU_WORKER for gpu in gpus}
    return Machine.describe(chosen, Processes()), room


def _spread(room: Mapping[int, int], asked: int | None, threads: int) -> list[int | None]:
    """On a CPU, PyTorch's own number of `threads` counts the physical cores, or those that the user has allowed it."""
    if not room:
        return [None] * (asked or max(1, min(_cores(), threads, _memory() // _BYTES_PER_CPU_WORKER)))
    gpus = list(room)
    most = min(_cores(), _memory() // _BYTES_PER_GPU_WORKER, len(gpus) * max(1, min(room.values())))
    return [gpus[worker % len(gpus)] for worker in range(asked or max(1, most))]


def _count_in(variable: str) -> int | None:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() else None


def _container_limit(name: str) -> list[int]:
    """The numbers in a file of the control group, or none if it sets no limit."""
    path = Path("/sys/fs/cgroup", name)
    words = path.read_text().split() if path.exists() else []
    return [] if "max" in words else list(map(int, words))


def _cores() -> int:
    quota = _container_limit("cpu.max")  # microseconds of work per period, and the period
    allowed = max(1, quota[0] // quota[1]) if quota else None
    limits = _count_in("OMP_NUM_THREADS"), _count_in("SLURM_CPUS_PER_TASK"), allowed
    return min([len(os.sched_getaffinity(0)), *(limit for limit in limits if limit)])


def _memory() -> int:
    megabytes = _count_in("SLURM_MEM_PER_NODE") or (_count_in("SLURM_MEM_PER_CPU") or 0) * _cores()
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([whole, megabytes * 2**20 or whole, *_container_limit("memory.max")])


def move_to_gpu(gpu: int) -> None:
    """Make a GPU this process's own, so that the devices "auto" and "cuda" mean it."""
    os.environ["LOCAL_RANK"] = str(gpu)
    torch.cuda.set_device(gpu)
    torch.zeros(1, device=torch.device("cuda", gpu))  # fails on a GPU that is full, or takes one process only
