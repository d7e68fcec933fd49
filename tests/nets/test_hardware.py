"""No GPU is needed: CUDA's answers are mocked."""

import pytest
import torch

from jetsurf import JetsurfError
from jetsurf.nets.hardware import announce_device, choose_device
from jetsurf.nets.memory import inference_batch

CPU = torch.device("cpu")
SLURM = {"SLURM_GPUS_ON_NODE": "4", "SLURM_JOB_GPUS": "0", "SLURM_STEP_GPUS": "0,1"}


@pytest.fixture
def machine(monkeypatch):
    """Pretend to have so many working GPUs, and some environment variables."""

    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old\nMore advice")

    def pretend(gpus, **variables):
        for name in (*SLURM, "LOCAL_RANK", "LOCAL_WORLD_SIZE"):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "init", (lambda: None) if gpus else fail)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: f"Card {device.index}")

    return pretend


@pytest.mark.parametrize("variable", SLURM)
def test_a_gpu_job_whose_cuda_fails_does_not_go_on_with_the_cpu(machine, variable):
    machine(0, **{variable: SLURM[variable]})
    with pytest.raises(JetsurfError, match=r"Slurm gave this job a GPU.*\(The NVIDIA driver .* too old\); "):
        choose_device("auto")
    assert choose_device("cpu") == CPU


@pytest.mark.parametrize("variables", [{}, {"SLURM_GPUS_ON_NODE": "0", "SLURM_JOB_GPUS": "0"}, {"SLURM_JOB_GPUS": ""}])
def test_without_gpus_auto_is_the_cpu_and_cuda_is_refused(machine, variables):
    machine(0, **variables)
    assert choose_device("auto") == CPU
    with pytest.raises(JetsurfError, match=r"device is 'cuda:0'.*too old"):
        choose_device("cuda:0")


def test_one_gpu_can_be_chosen_and_is_named(machine, capsys):
    machine(2)
    assert [choose_device(name).index for name in ("auto", "cuda", "cuda:1", torch.device("cuda:1"))] == [0, 0, 1, 1]
    announce_device(choose_device("cuda:1"))
    assert capsys.readouterr().err == "Running on cuda:1 (Card 1).\n"
    with pytest.raises(JetsurfError, match="no device 'cuda:2'; the last GPU that PyTorch sees is cuda:1"):
        choose_device("cuda:2")
    for name in ("cuda:", "cuda:-1", "cuda:0,1", "gpu"):
        with pytest.raises(JetsurfError, match="unknown device"):
            choose_device(name)


def test_under_torchrun_each_process_has_its_own_gpu(machine):
    machine(4, LOCAL_RANK="2", LOCAL_WORLD_SIZE="4")
    assert [choose_device(name).index for name in ("auto", "cuda", "cuda:2")] == [2, 2, 2]
    with pytest.raises(JetsurfError, match="CUDA_VISIBLE_DEVICES"):
        choose_device("cuda:1")
    machine(4, LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
    assert choose_device("cuda:1").index == 1


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("Tried to allocate 2.00 GiB"),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_full_gpu_names_what_to_lower(error):
    message = "^out of memory on cuda:1; .* JETSURF_BATCH to fewer than 64 jets$"
    with pytest.raises(JetsurfError, match=message), inference_batch(torch.device("cuda:1"), 64):
        raise error


def test_the_cpu_allocator_is_told_from_other_errors():
    with pytest.raises(JetsurfError, match="out of memory on cpu; not even one jet"), inference_batch(CPU, 1):
        torch.empty(2**58)
    with pytest.raises(RuntimeError, match="must match"), inference_batch(CPU, 1):
        torch.ones(2) + torch.ones(3)


def test_the_environment_only_lowers_the_batch(monkeypatch):
    monkeypatch.setenv("JETSURF_BATCH", "10")
    with inference_batch(CPU, 64) as lowered, inference_batch(CPU, 4) as kept:
        assert (lowered, kept) == (10, 4)
    monkeypatch.setenv("JETSURF_BATCH", "0")
    with pytest.raises(JetsurfError, match="whole number"), inference_batch(CPU, 64):
        pass
