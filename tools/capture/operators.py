"""Records one call of many operators, each under an annotation that names it.

    python operators.py DIR

Writes DIR/operators/rank0.json.gz and, in DIR/operators.truth, each case's
matrix flops by PyTorch's own counter.
"""

import pathlib
import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.profiler import record_function

from common import Step, counted_flops, record, write_truth

BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn
Case = Callable[[], Step]


def rand(*shape: int, dtype: torch.dtype = BF16, grad: bool = False) -> torch.Tensor:
    return torch.randn(*shape, device="cuda").to(dtype).requires_grad_(grad)


def call(fn: Callable[..., object], *args: object, **options: object) -> Step:
    return lambda: fn(*args, **options)


def both_ways(fn: Callable[..., torch.Tensor], *args: object, **options: object) -> Step:
    """The forward pass, and the gradient of every argument that wants one."""
    wanted = [a for a in args if isinstance(a, torch.Tensor) and a.requires_grad]

    def step() -> None:
        out = fn(*args, **options)
        torch.autograd.grad(out, wanted, torch.ones_like(out))

    return step


def precision(level: str, step: Step) -> Step:
    def run() -> None:
        torch.set_float32_matmul_precision(level)
        step()
        torch.set_float32_matmul_precision("highest")

    return run


def attention(backend: SDPBackend, causal: bool, kv_heads: int = 16, queries: int = 4096) -> Step:
    def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=kv_heads != 16)

    kv = [rand(2, kv_heads, 4096, 128, grad=True) for _ in range(2)]
    return both_ways(attend, rand(2, 16, queries, 128, grad=True), *kv)


def variable_length(lengths: list[int]) -> Step:
    def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        return torch.ops.aten._flash_attention_forward(q, k, v, starts, starts, max(lengths), max(lengths), 0.0, False, False)[0]

    starts = torch.tensor([0, *lengths], device="cuda").cumsum(0).int()
    return both_ways(attend, *[rand(sum(lengths), 16, 128, grad=True) for _ in range(3)])


def sliding_window() -> Step:
    q, k, v = [rand(2, 8192, 16, 128) for _ in range(3)]
    return call(torch.ops.aten._flash_attention_forward, q, k, v, None, None, 8192, 8192, 0.0, True, False,
                window_size_left=1024, window_size_right=0)


def flex() -> Step:
    from torch.nn.attention.flex_attention import flex_attention

    return both_ways(torch.compile(flex_attention), *[rand(2, 16, 4096, 128, grad=True) for _ in range(3)])


def scaled(rowwise: bool, fn: str = "v1") -> Step:
    a, b = rand(8192, 4096, dtype=FP8), rand(6144, 4096, dtype=FP8).t()
    sa = torch.ones((8192, 1) if rowwise else (), device="cuda")
    sb = torch.ones((1, 6144) if rowwise else (), device="cuda")
    if fn == "v2":
        return call(F.scaled_mm, a, b, sa, F.ScalingType.TensorWise, sb, F.ScalingType.TensorWise)
    return call(torch._scaled_mm, a, b, sa, sb, out_dtype=BF16)


def offsets() -> torch.Tensor:
    return torch.arange(1, 9, device="cuda", dtype=torch.int32) * 2048


def optimizer(make: Callable[..., torch.optim.Optimizer], **options: bool | float) -> Step:
    weights = [rand(4096, 4096, dtype=torch.float32, grad=True) for _ in range(4)]
    for w in weights:
        w.grad = torch.randn_like(w)
    return make(weights, **options).step


def recurrent() -> Step:
    lstm = torch.nn.LSTM(1024, 1024).cuda().half()
    return both_ways(lambda x: lstm(x)[0], rand(8, 256, 1024, dtype=torch.half, grad=True))


def big(grad: bool = False) -> torch.Tensor:
    return rand(32768, 4096, grad=grad)


def ids(limit: int, count: int) -> torch.Tensor:
    return torch.randint(limit, (count,), device="cuda")


F32, FLASH, EFFICIENT, CUDNN = torch.float32, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION
CASES: dict[str, Case] = {
    "mm_bf16": lambda: call(torch.mm, rand(8192, 4096), rand(4096, 6144)),
    "mm_fp32": lambda: call(torch.mm, rand(4096, 4096, dtype=F32), rand(4096, 2048, dtype=F32)),
    "mm_tf32": lambda: precision("high", call(torch.mm, rand(8192, 4096, dtype=F32), rand(4096, 6144, dtype=F32))),
    "mm_fp64": lambda: call(torch.mm, rand(4096, 4096, dtype=torch.float64), rand(4096, 2048, dtype=torch.float64)),
    "mm_int8": lambda: call(torch._int_mm, rand(8192, 4096, dtype=torch.int8), rand(6144, 4096, dtype=torch.int8).t()),
    "mm_decode": lambda: call(F.linear, rand(4, 8192), rand(28672, 8192)),
    "mv": lambda: call(torch.mv, rand(28672, 8192), rand(8192)),
    "linear": lambda: both_ways(F.linear, rand(4, 2048, 4096, grad=True), rand(6144, 4096, grad=True), rand(6144, grad=True)),
    "bmm": lambda: call(torch.bmm, rand(16, 2048, 1024), rand(16, 1024, 3072)),
    "baddbmm": lambda: call(torch.baddbmm, rand(1, 1, 3072), rand(16, 2048, 1024), rand(16, 1024, 3072)),
    "einsum": lambda: call(torch.einsum, "bhqd,bhkd->bhqk", rand(2, 16, 2048, 128), rand(2, 16, 2048, 128)),
    "fp8_tensorwise": lambda: scaled(False),
    "fp8_rowwise": lambda: scaled(True),
    "fp8_v2": lambda: scaled(False, "v2"),
    "grouped": lambda: both_ways(lambda a, b, o: torch._grouped_mm(a, b.transpose(1, 2), o), rand(16384, 2048, grad=True), rand(8, 4096, 2048, grad=True), offsets()),
    "grouped_fp8": lambda: call(torch._scaled_grouped_mm, rand(16384, 2048, dtype=FP8), rand(8, 4096, 2048, dtype=FP8).transpose(1, 2),
                                torch.ones(16384, device="cuda"), torch.ones(8, 4096, device="cuda"), offsets(), out_dtype=BF16),
    "flash": lambda: attention(FLASH, False),
    "flash_causal": lambda: attention(FLASH, True),
    "flash_grouped_queries": lambda: attention(FLASH, False, kv_heads=4),
    "flash_decode": lambda: attention(FLASH, False, queries=1),
    "flash_equal_lengths": lambda: variable_length([2048] * 4),
    "flash_uneven_lengths": lambda: variable_length([4096, 2048, 1024, 512, 512]),
    "flash_window": sliding_window,
    "efficient": lambda: attention(EFFICIENT, False),
    "efficient_causal": lambda: attention(EFFICIENT, True),
    "cudnn": lambda: attention(CUDNN, False),
    "cudnn_causal": lambda: attention(CUDNN, True),
    "cudnn_grouped_queries": lambda: attention(CUDNN, False, kv_heads=4),
    "flex": flex,
    "conv1d": lambda: both_ways(F.conv1d, rand(32, 512, 2048, grad=True), rand(512, 512, 3, grad=True), padding=1),
    "conv2d": lambda: both_ways(F.conv2d, rand(64, 256, 56, 56, grad=True), rand(256, 256, 3, 3, grad=True), padding=1),
    "conv2d_fp32": lambda: both_ways(F.conv2d, rand(64, 256, 56, 56, dtype=F32, grad=True), rand(256, 256, 3, 3, dtype=F32, grad=True), padding=1),
    "conv2d_strided": lambda: both_ways(F.conv2d, rand(64, 128, 56, 56), rand(256, 128, 3, 3, grad=True), stride=2, dilation=2),
    "conv2d_depthwise": lambda: call(F.conv2d, rand(64, 256, 56, 56), rand(256, 1, 7, 7), padding=3, groups=256),
    "conv2d_transposed": lambda: both_ways(F.conv_transpose2d, rand(64, 256, 28, 28, grad=True), rand(256, 128, 4, 4, grad=True), stride=2, padding=1),
    "conv3d": lambda: both_ways(F.conv3d, rand(4, 128, 16, 32, 32, grad=True), rand(128, 128, 3, 3, 3, grad=True), padding=1),
    "lstm": recurrent,
    "add": lambda: call(torch.add, big(), big()),
    "add_broadcast": lambda: call(torch.add, big(), rand(4096)),
    "add_expanded": lambda: call(torch.add, big(), rand(4096).expand(32768, 4096)),
    "gelu": lambda: both_ways(F.gelu, big(True)),
    "silu": lambda: both_ways(F.silu, big(True)),
    "dropout": lambda: both_ways(F.dropout, big(True), 0.1),
    "where": lambda: call(torch.where, big() > 0, big(), big()),
    "compare": lambda: call(torch.gt, big(), 0),
    "cast": lambda: big().float,
    "transpose": lambda: big().t().contiguous,
    "cat": lambda: call(torch.cat, [big(), big()], 1),
    "sum": lambda: call(torch.sum, big(), 1),
    "cumsum": lambda: call(torch.cumsum, big(), 1),
    "topk": lambda: call(torch.topk, big(), 8),
    "sort": lambda: call(torch.sort, rand(1 << 24)),
    "softmax": lambda: both_ways(torch.softmax, big(True), 1),
    "layer_norm": lambda: both_ways(F.layer_norm, big(True), (4096,), rand(4096, grad=True), rand(4096, grad=True)),
    "rms_norm": lambda: both_ways(F.rms_norm, big(True), (4096,), rand(4096, grad=True)),
    "group_norm": lambda: both_ways(F.group_norm, rand(64, 256, 64, 64, grad=True), 32),
    "batch_norm": lambda: both_ways(F.batch_norm, rand(64, 256, 64, 64, grad=True), None, None, training=True),
    "cross_entropy": lambda: both_ways(F.cross_entropy, rand(8192, 32000, grad=True), ids(32000, 8192)),
    "embedding": lambda: both_ways(F.embedding, ids(128000, 32768), rand(128000, 4096, grad=True)),
    "embedding_bag": lambda: call(F.embedding_bag, ids(1000000, 1 << 20).view(-1, 32), rand(1000000, 128, dtype=F32)),
    "index": lambda: both_ways(lambda x, i: x[i], big(True), ids(32768, 4096)),
    "index_add": lambda: call(big().index_add_, 0, ids(32768, 4096), rand(4096, 4096)),
    "gather": lambda: call(torch.gather, big(), 1, ids(4096, 32768 * 8).view(-1, 8)),
    "max_pool": lambda: both_ways(F.max_pool2d, rand(64, 256, 64, 64, grad=True), 2),
    "upsample": lambda: both_ways(F.interpolate, rand(32, 256, 32, 32, grad=True), scale_factor=2.0),
    "fft": lambda: call(torch.fft.rfft, rand(16384, 4096, dtype=F32)),
    "adamw_fused": lambda: optimizer(torch.optim.AdamW, fused=True),
    "adamw_foreach": lambda: optimizer(torch.optim.AdamW, foreach=True),
    "sgd_fused": lambda: optimizer(torch.optim.SGD, fused=True, momentum=0.9),
    "compiled_swiglu": lambda: both_ways(torch.compile(lambda a, b: F.silu(a) * b), big(True), big(True)),
}


def main(out: pathlib.Path) -> None:
    steps: dict[str, Step] = {}
    for name, case in CASES.items():
        try:
            step = case()
            step()
            torch.cuda.synchronize()
            steps[name] = step
        except Exception as error:
            print("left out:", name, repr(error)[:300], flush=True)

    def every_case() -> None:
        for name, step in steps.items():
            with record_function(name):
                step()
        torch.cuda.synchronize()

    record(every_case, out / "operators" / "rank0.json.gz", active=1)
    write_truth(out / "operators.truth", {name: counted_flops(step) for name, step in steps.items()})


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
