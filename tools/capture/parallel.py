"""Records a small transformer under PyTorch's own kinds of parallelism.

    torchrun --nproc-per-node 4 --master-addr 127.0.0.1 parallel.py DIR NAME

Writes DIR/NAME/rankN.json.gz; the NAME "manual" runs the snippet in docs/capturing.md
instead, and writes DIR/traces. With fewer GPUs than ranks, the ranks take turns on
one and talk over loopback: the groups, operators and kernels are then the real
ones, but the times are not those of any real job.
"""

import os
import pathlib
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed import pipelining
from torch.distributed._functional_collectives import all_to_all_single_autograd
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import experimental
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.attention import SDPBackend, sdpa_kernel

from common import Step, record

WIDTH, HEAD, LENGTH = 512, 64, 512


class Block(nn.Module):
    def __init__(self, experts: dist.ProcessGroup | None = None) -> None:
        super().__init__()
        self.q, self.k, self.v, self.o = [nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4)]
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH, bias=False), nn.Linear(4 * WIDTH, WIDTH, bias=False)
        self.experts = experts

    def exchange(self, x: torch.Tensor) -> torch.Tensor:
        if self.experts is None:
            return x
        return all_to_all_single_autograd(x.flatten(0, 1), None, None, self.experts).view_as(x)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = [p(x).unflatten(2, (-1, HEAD)).transpose(1, 2) for p in (self.q, self.k, self.v)]
        x = x + self.o(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.exchange(self.down(F.gelu(self.up(self.exchange(x)))))


def blocks(count: int = 2, experts: dist.ProcessGroup | None = None) -> nn.Sequential:
    return nn.Sequential(*[Block(experts) for _ in range(count)]).cuda().bfloat16()


def batch(size: int = 2) -> torch.Tensor:
    return torch.randn(size, LENGTH, WIDTH, device="cuda", dtype=torch.bfloat16)


def mesh(**sizes: int) -> DeviceMesh:
    return init_device_mesh("cuda", tuple(sizes.values()), mesh_dim_names=tuple(sizes))


def training(model: nn.Module, passes: Step | None = None) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    x = batch()

    def step() -> None:
        if passes is None:
            model(x).float().square().mean().backward()
        else:
            passes()
        optimizer.step()
        optimizer.zero_grad()

    return step


def shard(model: nn.Sequential, over: DeviceMesh) -> nn.Module:
    for block in model:
        fully_shard(block, mesh=over)
    return fully_shard(model, mesh=over)


def split(model: nn.Sequential, over: DeviceMesh) -> nn.Sequential:
    for block in model:
        plan = {name: ColwiseParallel() for name in ("q", "k", "v", "up")}
        parallelize_module(block, over, plan | {"o": RowwiseParallel(), "down": RowwiseParallel()})
    return model


def tensor_parallel() -> Step:
    grid = mesh(dp=2, tp=2)
    return training(shard(split(blocks(), grid["tp"]), grid["dp"]))


def pipeline(stages: int, chunks: int = 1, tp: int = 1) -> Step:
    grid = mesh(pp=stages, dp=dist.get_world_size() // stages // tp, tp=tp)
    index, parts = grid["pp"].get_local_rank(), [blocks(1) for _ in range(chunks)]
    for part in parts:
        if tp > 1:
            split(part, grid["tp"])
        if grid["dp"].size() > 1:
            shard(part, grid["dp"])
    mine = [pipelining.PipelineStage(part, index + i * stages, stages * chunks, torch.device("cuda", torch.cuda.current_device()),
                                     group=grid.get_group("pp")) for i, part in enumerate(parts)]
    if chunks == 1:
        plan = pipelining.Schedule1F1B(mine[0], 4, loss_fn=F.mse_loss)
    else:
        plan = pipelining.ScheduleInterleaved1F1B(mine, 4, loss_fn=F.mse_loss)
    x = batch(4)
    inputs = [x] if index == 0 else []
    return training(nn.ModuleList(parts), lambda: plan.step(*inputs, target=x if index == stages - 1 else None))


def context_parallel(rotate: str) -> Step:
    grid = mesh(dp=2, cp=2)
    model = shard(blocks(), grid._flatten("dp_cp"))
    experimental._attention.set_rotate_method(rotate)

    def passes() -> None:
        x = batch()
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION), experimental.context_parallel(grid["cp"], buffers=[x], buffer_seq_dims=[1]):
            model(x).float().square().mean().backward()

    return training(model, passes)


def expert_parallel() -> Step:
    return training(nn.parallel.DistributedDataParallel(blocks(experts=mesh(edp=2, ep=2).get_group("ep"))))


def unnamed_groups() -> Step:
    """Tensor and data parallelism written by hand, on groups that have no description."""
    tp, _ = dist.new_subgroups_by_enumeration([[0, 1], [2, 3]])
    dp, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]])
    model = blocks()
    for block in model:
        for layer in (block.o, block.down):
            layer.register_forward_hook(lambda _, __, y: dist.all_reduce(y.detach(), group=tp) and None)
    return training(nn.parallel.DistributedDataParallel(model, process_group=dp))


def sends_by_hand() -> Step:
    """Two stages that call send and recv themselves, on groups described as Megatron-LM does."""
    pp, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]], group_desc="PIPELINE_MODEL_PARALLEL_GROUP")
    dp, _ = dist.new_subgroups_by_enumeration([[0, 1], [2, 3]], group_desc="DATA_PARALLEL_GROUP")
    model, first, peer = blocks(1), dist.get_rank() < 2, (dist.get_rank() + 2) % 4

    def passes() -> None:
        for _ in range(3):
            x, gradient = batch(), batch()
            if first:
                y = model(x)
                dist.send(y.detach(), peer, pp)
                dist.recv(gradient, peer, pp)
                y.backward(gradient)
            else:
                dist.recv(x, peer, pp)
                model(x.requires_grad_()).backward(gradient)
                dist.send(x.grad, peer, pp)
        with dist._coalescing_manager(dp):
            for weight in model.parameters():
                dist.all_reduce(weight.grad, group=dp)

    return training(model, passes)


def slow_host() -> Step:
    """Rank 2 loses 300 ms of every step on its host."""
    step = training(nn.parallel.DistributedDataParallel(blocks(1)))

    def delayed() -> None:
        if dist.get_rank() == 2:
            time.sleep(0.3)
        step()
        torch.cuda.synchronize()

    return delayed


def symmetric_memory() -> Step:
    from torch.distributed import _symmetric_memory as symmetric

    group = dist.group.WORLD.group_name
    shared, model = symmetric.empty(1 << 18, dtype=torch.bfloat16, device="cuda"), blocks(1)
    symmetric.rendezvous(shared, group)

    def passes() -> None:
        model(batch()).sum().backward()
        torch.ops.symm_mem.one_shot_all_reduce(shared, "sum", group)
        torch.ops.symm_mem.two_shot_all_reduce_(shared, "sum", group)

    return training(model, passes)


def over_gloo() -> Step:
    return training(nn.parallel.DistributedDataParallel(blocks(), process_group=dist.new_group(backend="gloo")))


def manual() -> None:
    """Runs the snippet in docs/capturing.md as it stands there."""
    page = (pathlib.Path(__file__).resolve().parents[2] / "docs" / "capturing.md").read_text()
    step = JOBS["ddp4"]()
    names = {"loader": torch.utils.data.DataLoader(range(28)), "train_step": lambda _: step()}
    exec(page.split("```python")[1].split("```")[0], names)


JOBS: dict[str, Callable[[], Step]] = {
    "ddp4": lambda: training(nn.parallel.DistributedDataParallel(blocks(), bucket_cap_mb=4)),
    "fsdp4": lambda: training(shard(blocks(), mesh(dp_shard=4))),
    "hsdp2x2": lambda: training(shard(blocks(), mesh(dp_replicate=2, dp_shard=2))),
    "tp2dp2": tensor_parallel,
    "tp2dp2-unnamed": unnamed_groups,
    "pp4": lambda: pipeline(4),
    "pp2dp2": lambda: pipeline(2),
    "pp2dp2-interleaved": lambda: pipeline(2, chunks=2),
    "pp2tp2": lambda: pipeline(2, tp=2),
    "cp2dp2-gather": lambda: context_parallel("allgather"),
    "cp2dp2-ring": lambda: context_parallel("alltoall"),
    "ep2dp4": expert_parallel,
    "pp2dp2-by-hand": sends_by_hand,
    "ddp4-slow-host": slow_host,
    "ddp4-gloo": over_gloo,
    "symmetric4": symmetric_memory,
}


def main(out: pathlib.Path, name: str) -> None:
    rank, local = int(os.environ["RANK"]), int(os.environ["LOCAL_RANK"])
    if torch.cuda.device_count() < int(os.environ["LOCAL_WORLD_SIZE"]):
        # NCCL takes two ranks on one GPU only if it holds them to be on two hosts.
        os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", GLOO_SOCKET_IFNAME="lo",
                          TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES="1")
    torch.cuda.set_device(local % torch.cuda.device_count())
    dist.init_process_group("nccl")
    if name == "manual":
        os.chdir(out)
        manual()
    else:
        record(JOBS[name](), out / name / f"rank{rank}.json.gz")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]), sys.argv[2])
