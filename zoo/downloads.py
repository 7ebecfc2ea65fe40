"""Pretrained weights from the Hugging Face Hub."""

from typing import Any

from zoo.errors import ZooError


def timm_weights(model: str) -> str:
    """The safetensors file, never timm's fallback to a pickle; from the cache without a request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from timm import get_pretrained_cfg

    settings: Any = get_pretrained_cfg(model)
    if not (settings and settings.hf_hub_id):
        raise ZooError(f"timm has no weights for {model}; set pretrained=false to start without")
    repository, _, revision = settings.hf_hub_id.partition("@")
    cached = try_to_load_from_cache(repository, "model.safetensors", revision=revision or None)
    if isinstance(cached, str):
        return cached
    try:
        return hf_hub_download(repository, "model.safetensors", revision=revision or None)
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise ZooError(
            f"cannot download the weights of {model} from huggingface.co/{repository} "
            f"({type(error).__name__}). Run `zoo prepare` with this recipe on a machine with a "
            "connection, or set pretrained=false to start from random weights"
        ) from error
