"""Image files as batches of pixels, decoded in parallel."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import joblib
import timm
import torch
from PIL.Image import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import InterpolationMode, v2

from flpn.data import open_image
from flpn.errors import FlpnError
from flpn.seeds import derive_seed, seeded
from flpn.vision.backbone import Backbone

MAX_WORKERS = 12
BATCHES_PER_WORKER = 4  # for fewer, starting a worker takes longer than it saves


class Pixels(Dataset[Tensor | FlpnError]):
    """Batches are uint8, of shape [n, 3, size, size]."""

    def __init__(self, images: Sequence[Path | Image], backbone: Backbone, min_crop: float = 1.0) -> None:
        self.images = images
        self.on_cpu = backbone.device.type == "cpu"
        self.plain = timm.data.create_transform(**backbone.preprocessing, normalize=False)
        interpolation = InterpolationMode(backbone.preprocessing["interpolation"])
        crop = v2.RandomResizedCrop(backbone.image_size, (min_crop, 1.0), interpolation=interpolation)
        self.augmented = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.PILToTensor()])
        # At this side, even the smallest and narrowest crop need not be enlarged.
        self.side_for_crops = math.ceil(backbone.image_size / math.sqrt(min_crop * min(crop.ratio)))

    def read(self, batches: Sequence[Tensor]) -> Iterator[Tensor]:
        return self.stream(((batch, None) for batch in batches), len(batches) // BATCHES_PER_WORKER)

    def stream(
        self, requests: Iterable[tuple[Tensor, int | None]], max_workers: int = MAX_WORKERS
    ) -> Iterator[Tensor]:
        """Each request is a batch and a seed. A seed crops and flips each image at random."""
        cores = joblib.cpu_count()  # on a cluster, those of this job
        # A CPU is better spent on the network, which takes far longer than decoding.
        spare = cores // 4 if self.on_cpu else cores - 1
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=((batch.tolist(), seed) for batch, seed in requests),
            num_workers=min(spare, max_workers, MAX_WORKERS),
            pin_memory=not self.on_cpu,
            generator=torch.Generator(),
        )
        for pixels in loader:
            if isinstance(pixels, FlpnError):
                raise pixels
            yield pixels

    def without_cells(self) -> "Pixels":
        return self

    def __getitem__(self, request: tuple[list[int], int | None]) -> Tensor | FlpnError:
        indices, seed = request
        try:
            return torch.stack([self._decode(index, seed) for index in indices])
        except FlpnError as error:
            return error  # Raised in a worker, it would come back wrapped in a traceback.

    def _decode(self, index: int, seed: int | None) -> Tensor:
        if seed is None:
            return self.plain(open_image(self.images[index]))
        with seeded(derive_seed(seed, index)):
            return self.augmented(open_image(self.images[index], self.side_for_crops))
