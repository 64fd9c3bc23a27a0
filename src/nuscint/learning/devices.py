"""Where a network runs."""

from nuscint.errors import InputError


def resolve_device(name: str) -> str:
    """`auto` becomes the GPU's kind if there is one. A kind that PyTorch cannot use here is refused."""
    if name == "cpu":
        return name
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    best = "cpu" if accelerator is None else accelerator.type
    if name not in ("auto", best):
        raise InputError(f"PyTorch finds no device {name!r} here. Use {best!r}, or 'auto'.")
    return best
