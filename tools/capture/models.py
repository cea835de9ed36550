"""Records training and decoding steps of well-known models with random weights.

    python models.py DIR [NAME...]

Writes DIR/NAME/rank0.json.gz and, in DIR/NAME.truth, the step's time without the
profiler, its matrix flops by PyTorch's own counter and its peak of memory.
"""

import gc
import pathlib
import sys
import time
import traceback
from collections.abc import Callable, Iterator

import torch
import torchvision
import transformers

from common import Step, counted_flops, record, unprofiled_ns, write_truth

SIZES = dict(hidden_size=2048, num_hidden_layers=4, num_attention_heads=16, num_key_value_heads=4, vocab_size=32000)


def training(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> None:
        loss().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def language(model: torch.nn.Module, batch: int = 4, length: int = 4096) -> Step:
    ids = torch.randint(30000, (batch, length), device="cuda")
    return training(model.train(), lambda: model(input_ids=ids, labels=ids).loss)


def llama(checkpoint: bool = False, compiled: bool = False) -> Step:
    config = transformers.LlamaConfig(intermediate_size=8192, use_cache=False, **SIZES)
    model = transformers.LlamaForCausalLM(config).bfloat16()
    if checkpoint:
        model.gradient_checkpointing_enable()
    if compiled:
        for layer in model.model.layers:
            layer.compile()
    return language(model)


def mixtral() -> Step:
    config = transformers.MixtralConfig(intermediate_size=2048, use_cache=False, **SIZES)
    return language(transformers.MixtralForCausalLM(config).bfloat16())


def bert(vocabulary: int = 30522) -> Step:
    return language(transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=vocabulary, num_hidden_layers=6)).bfloat16(), 64, 512)


def vision(model: torch.nn.Module, batch: int, batches: Iterator[object] | None = None) -> Step:
    images = torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (batch,))

    def loss() -> torch.Tensor:
        if batches is not None:
            next(batches)
        with torch.autocast("cuda", torch.bfloat16):
            return torch.nn.functional.cross_entropy(model(images), labels)

    return training(model.to(memory_format=torch.channels_last), loss)


class SlowData(torch.utils.data.IterableDataset):
    def __iter__(self) -> Iterator[int]:
        while True:
            time.sleep(0.06)
            yield 0


def decode(graph: bool) -> Step:
    """One token for each of 8 sequences, through weights far larger than the cache."""
    config = transformers.LlamaConfig(hidden_size=4096, intermediate_size=14336, num_hidden_layers=6, num_key_value_heads=8)
    layers = transformers.LlamaModel(config).bfloat16().layers
    x = torch.randn(8, 1, 4096, dtype=torch.bfloat16)

    @torch.no_grad()
    def step() -> None:
        y = x
        for layer in layers:
            y = y + layer.mlp(layer.post_attention_layernorm(y))

    if not graph:
        return step
    step()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        step()
    return lambda: (step, captured.replay(), torch.cuda.synchronize())


MODELS: dict[str, Callable[[], Step]] = {
    "llama": llama,
    "llama-checkpoint": lambda: llama(checkpoint=True),
    "llama-compiled": lambda: llama(compiled=True),
    "mixtral": mixtral,
    "bert": bert,
    "bert-padded": lambda: bert(30528),
    "resnet": lambda: vision(torchvision.models.resnet50(), 256),
    "resnet-host-bound": lambda: vision(torchvision.models.resnet18(), 4),
    "resnet-input-stall": lambda: vision(torchvision.models.resnet18(), 512, iter(torch.utils.data.DataLoader(SlowData()))),
    "resnet-input-ready": lambda: vision(torchvision.models.resnet18(), 512),
    "vit": lambda: vision(torchvision.models.vit_b_16(), 128),
    "convnext": lambda: vision(torchvision.models.convnext_tiny(), 128),
    "decode": lambda: decode(False),
    "decode-graph": lambda: decode(True),
}


def capture(name: str, out: pathlib.Path) -> None:
    with torch.device("cuda"):
        step = MODELS[name]()
    for _ in range(3):
        step()
    torch.cuda.reset_peak_memory_stats()
    truth: dict[str, int | None] = {"step_ns": unprofiled_ns(step), "peak_allocated": torch.cuda.max_memory_allocated()}
    record(step, out / name / "rank0.json.gz")
    if name == "llama":
        record(step, out / "llama-no-shapes" / "rank0.json.gz", shapes=False)
        record(step, out / "llama-stacks" / "rank0.json.gz", stack=True)
    truth["flops"] = counted_flops(step)
    write_truth(out / f"{name}.truth", truth)
    print(name, truth, flush=True)


if __name__ == "__main__":
    for model_name in sys.argv[2:] or MODELS:
        try:
            capture(model_name, pathlib.Path(sys.argv[1]))
        except Exception:
            traceback.print_exc(limit=-2)
        gc.collect()
        torch.cuda.empty_cache()
