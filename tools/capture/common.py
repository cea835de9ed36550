"""What the capture scripts share: profiling a step, and counting its flops."""

import json
import pathlib
import statistics
import time
from collections.abc import Callable

import torch
from torch.profiler import ProfilerActivity, profile, schedule
from torch.utils.flop_counter import FlopCounterMode

Step = Callable[[], object]


def record(step: Step, path: pathlib.Path, active: int = 3, shapes: bool = True, stack: bool = False) -> None:
    """Profiles `active` calls of step, with the options that docs/capturing.md gives."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
        schedule=schedule(skip_first=2, wait=0, warmup=2, active=active, repeat=1),
        record_shapes=shapes,
        profile_memory=shapes,
        with_stack=stack,
        on_trace_ready=lambda prof: prof.export_chrome_trace(str(path)),
    ) as prof:
        for _ in range(4 + active):
            step()
            prof.step()


def unprofiled_ns(step: Step, calls: int = 8) -> int:
    """The median time of a call without the profiler."""
    times = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter_ns()
        for _ in range(calls):
            step()
        torch.cuda.synchronize()
        times.append((time.perf_counter_ns() - start) // calls)
    return int(statistics.median(times))


def counted_flops(step: Step) -> int | None:
    """Matrix flops of a call by PyTorch's own counter, or None where it cannot count."""
    try:
        with FlopCounterMode(display=False) as counter:
            step()
    except Exception as error:
        print("not counted:", repr(error)[:200], flush=True)
        return None
    return counter.get_total_flops()


def write_truth(path: pathlib.Path, truth: dict[str, int | None]) -> None:
    path.write_text(json.dumps(truth, indent=1) + "\n")
