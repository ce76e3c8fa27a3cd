"""Making the backbone that a configuration names, from the hub, from a file or at random."""

from pathlib import Path
from typing import Any

import timm

from flpn.config import Config
from flpn.errors import FlpnError
from flpn.seeds import seeded
from flpn.vision.backbone import Backbone
from flpn.vision.probe import Probe
from nesy.errors import did_you_mean

LARGEST_FEATURE = 1e15  # float32 must hold the sum of their squares


def create_backbone(config: Config, load_weights: bool = True) -> Backbone:
    """It has answered for one picture, so a network that cannot serve is refused before any work."""
    known = pretrained_settings(config.backbone)
    options: dict[str, Any] = {"num_classes": 0, **config.backbone_options}
    if known.fixed_input_size:
        options["img_size"] = config.image_size
    try:
        with seeded(config.seed):
            if load_weights and config.weights != "random":
                network = _pretrained(config, known, options)
            else:
                network = timm.create_model(config.backbone, **options)
        backbone = Backbone(network, config)
        peaks = Probe.of(backbone).peaks
    except FlpnError:
        raise
    except Exception as error:  # Each of timm's families fails in a way of its own.
        side = known.input_size[-1]
        size = f"Try --image-size {side}, its own size, or choose" if side != config.image_size else "Choose"
        raise FlpnError(
            f"`{config.backbone}` cannot serve as a backbone with these settings: {_cause(error)}. "
            f"{size} another backbone."
        ) from error
    if load_weights and not all(peak < LARGEST_FEATURE for peak in peaks):
        raise FlpnError(
            f"`{config.backbone}` gives features that are too large to compute with, or no numbers, with "
            f"the weights `{config.weights}`. Choose other weights, or another backbone."
        )
    return backbone.requires_grad_(False)


def pretrained_settings(name: str) -> Any:
    if not timm.is_model(name):
        raise FlpnError(f"timm has no backbone `{name}`. {did_you_mean(name, timm.list_models())}".strip())
    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        tagged = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        raise FlpnError(f"timm has no weights `{name}`. It has {', '.join(tagged)}.") from error


def pretraining(config: Config) -> str:
    """Where the backbone's weights come from. That data may hold the unseen classes."""
    if config.weights == "pretrained":
        return pretrained_settings(config.backbone).tag or "unknown"
    return "none" if config.weights == "random" else f"unknown ({Path(config.weights).name})"


def _pretrained(config: Config, known: Any, options: dict[str, Any]) -> Any:
    if config.weights == "pretrained":
        try:
            return timm.create_model(config.backbone, pretrained=True, **options)
        except TypeError:
            raise
        except Exception as error:  # The hub's clients have many kinds of error, and no common base.
            cause = getattr(error, "strerror", None) or type(error).__name__
            source = f"https://huggingface.co/{known.hf_hub_id}" if known.hf_hub_id else known.url
            raise FlpnError(
                f"Cannot get the weights of `{config.backbone}` ({cause}). Download "
                f"model.safetensors from {source or 'its authors'}, and give it with --weights FILE."
            ) from error
    if not Path(config.weights).is_file():
        raise FlpnError(f"{config.weights}: there is no such file of weights.")
    overlay = {"file": config.weights, "custom_load": config.weights.endswith(".npz")}
    try:
        return timm.create_model(config.backbone, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except TypeError:
        raise
    except Exception as error:  # Nor have the readers of weights.
        raise FlpnError(
            f"{config.weights}: these are no weights of `{config.backbone}`: {_cause(error)}. "
            "If the file is cut short, download it again."
        ) from error


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(". ") or type(error).__name__
