"""Choices that depend on the machine."""

from functools import cache

import torch

from zoo.progress import cores

_MOST_WORKERS = 12


def fast_precision(device: torch.device) -> str:
    """Lightning's name for the fastest precision that this device has instructions for."""
    if device.type == "cuda":
        return (
            "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
        )
    return "bf16-mixed" if device.type == "cpu" and cpu_has_bf16() else "32-true"


@cache
def cpu_has_bf16() -> bool:
    # oneDNN emulates bf16 on any AVX-512 CPU, more slowly than fp32, so ask for the instructions.
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return native and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def autocast_type(precision: str) -> torch.dtype | None:
    return {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}.get(precision)


def loader_workers(device: torch.device, devices: int) -> int:
    """On a CPU, workers would only take cores away from the network."""
    return 0 if device.type == "cpu" else min(_MOST_WORKERS, max(0, cores() // devices - 1))
