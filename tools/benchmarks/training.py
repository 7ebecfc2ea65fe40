"""Training, against a loop with mixed precision, channels-last and decord workers.

Both sides train the same network on the same clips, frames, size and batch, for as many epochs.
The zoo also pays for a validation clip, its checkpoints, its threshold and its model file.
"""

import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from statistics import mean

from benchmarks.common import timed, videos, write_rows
from benchmarks.decoders import WORKERS, Videos

FRAMES, HIDDEN, RESNET = 16, 128, "resnet18.a1_in1k"
CACHED_FRAMES = 24  # as many as the zoo keeps, so that both can vary the moments


def table_of(rows, scratch):
    """The last row validates; without one, the zoo would hold out an eighth and train on fewer."""
    return write_rows(scratch / "clips.csv", [*rows[:-1], rows[-1] | {"split": "val"}])


def import_what_training_needs():
    import timm  # noqa: F401
    import torch._dynamo  # noqa: F401  (optimisers import it)
    import torchvision.transforms.v2  # noqa: F401

    import zoo.training.run.train  # noqa: F401


def mixed_precision(device):
    """Autocast, where the hardware gains from it."""
    import torch

    from zoo.utils.hardware import fast_precision, use_precision

    return use_precision(torch.device(device), fast_precision(torch.device(device)))


def features_of(backbone, frames, device):
    """From bytes `(B, T, 3, H, W)` to `(B, T, D)`. They become floats only on the device."""
    import torch

    pixels = frames.to(device, non_blocking=True).flatten(0, 1)
    pixels = pixels.to(torch.float32, memory_format=torch.channels_last).sub_(114).div_(58)
    return backbone(pixels).unflatten(0, frames.shape[:2])


def train_plainly(layers, logits_of, batches_of_an_epoch, epochs, device):
    import torch

    optimizer = torch.optim.AdamW(torch.nn.ModuleList(layers).to(device).parameters(), fused=True)
    for _ in range(epochs):
        for inputs, targets in batches_of_an_epoch():
            with mixed_precision(device):
                targets = targets.to(device, non_blocking=True)
                loss = torch.nn.functional.cross_entropy(logits_of(inputs), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return loss.item()


@contextmanager
def reporting_gpu_use(side):
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(["nvidia-smi", "--id=0", *query], stdout=subprocess.PIPE) as monitor:
        try:
            yield
        finally:
            monitor.terminate()
        samples = [int(line) for line in monitor.stdout]
    middle = samples[len(samples) // 2 : len(samples) * 9 // 10]
    print(f"{side}: GPU {mean(middle):.0f}% busy, from 50% to 90% of the time", file=sys.stderr)


@dataclass
class RgbTraining:
    """With random times and mirroring; and with random crops and colour if the backbone trains."""

    clips: int
    epochs: int
    size: int
    frozen: bool = False
    heads: tuple[str, ...] = ("lstm",)
    device: str = "cpu"
    overrides: tuple[str, ...] = ()

    def __str__(self):
        backbone = f"{len(self.heads)} heads on a frozen" if self.frozen else "All of a"
        return f"{backbone} ResNet-18: {self.clips} clips, {self.epochs} epochs, {self.size} px"

    @property
    def batch(self):
        return 32 if self.device == "cuda" else 8

    def _watching(self, side):
        return reporting_gpu_use(side) if self.device == "cuda" else nullcontext()

    def zoo(self, datasets, scratch):
        import zoo
        from zoo.utils.memory import reuse_freed_memory

        import_what_training_needs()
        reuse_freed_memory()  # as the `zoo` command does
        table = table_of(videos(datasets, self.clips + 1), scratch)
        augment, last = ("", 0) if self.frozen else (", affine: 0.1, colour: 0.2", "null")
        (recipe := scratch / "recipe.yaml").write_text(f"""
            streams:
              rgb:
                view: {{name: frames, size: {self.size}, fit: crop{augment}}}
                backbone: {{name: timm, model: {RESNET}, train_last: {last}}}
            head: {{name: lstm, hidden: {HIDDEN}, bidirectional: true, pool: mean}}
            sampling: {{frames: {FRAMES}, jitter: 1, mirror: 0.5}}
            train: {{epochs: {self.epochs}, batch_size: {self.batch}, keep: last}}
            trainer: {{accelerator: {self.device}}}
        """)
        settings = [f"head.hidden={HIDDEN}", *self.overrides]
        with self._watching("signzoo"):
            return sum(
                timed(zoo.train, recipe, table, scratch / head, [f"head={head}", *settings])
                for head in self.heads
            )

    def plain(self, datasets, scratch):
        import_what_training_needs()
        rows = videos(datasets, self.clips + 1)[:-1]
        with self._watching("baseline"):
            return timed(self._on_cached_features if self.frozen else self._whole, rows)

    def _backbone(self):
        import timm
        import torch

        backbone = timm.create_model(RESNET, pretrained=True, num_classes=0)
        return backbone.to(self.device, memory_format=torch.channels_last)

    def _loader(self, clips, shuffle):
        from torch.utils.data import DataLoader

        return DataLoader(clips, self.batch, shuffle, pin_memory=self.device == "cuda", **WORKERS)

    def _whole(self, rows):
        from torch import nn
        from torchvision.transforms import v2

        changes = [v2.RandomResizedCrop(self.size, (0.8, 1)), v2.ColorJitter(0.2, 0.2)]
        changes = v2.Compose([*changes, v2.RandomHorizontalFlip()])
        clips, backbone = Videos(rows, self.size, FRAMES, transform=changes), self._backbone()
        lstm = nn.LSTM(backbone.num_features, HIDDEN, batch_first=True, bidirectional=True)
        classifier, loader = nn.Linear(2 * HIDDEN, len(clips.labels)), self._loader(clips, True)

        def logits_of(frames):
            return classifier(lstm(features_of(backbone, frames, self.device))[0].mean(1))

        layers = [backbone, lstm, classifier]
        train_plainly(layers, logits_of, loader.__iter__, self.epochs, self.device)

    def _on_cached_features(self, rows):
        """The heads are the zoo's own modules, so that they cost both sides the same."""
        import torch

        from zoo import registry
        from zoo.models.probing import output_width

        clips = Videos(rows, self.size, CACHED_FRAMES, transform=lambda frames: frames)
        backbone, cached, labels = self._backbone().eval(), [], []
        with torch.no_grad(), mixed_precision(self.device):
            for frames, targets in self._loader(clips, False):
                for clip in frames:
                    both = torch.stack([clip, clip.flip(-1)])
                    cached.append(features_of(backbone, both, self.device).float())
                labels.append(targets)
        cached, labels = torch.stack(cached), torch.cat(labels)

        def batches():
            for chosen in torch.randperm(len(labels)).split(self.batch):
                moments = (torch.arange(FRAMES) + torch.rand(len(chosen), FRAMES)) / FRAMES
                moments = (moments * CACHED_FRAMES).long().clamp(max=CACHED_FRAMES - 1)
                mirrored = torch.randint(2, (len(chosen), 1))
                yield cached[chosen[:, None], mirrored, moments], labels[chosen]

        for name in self.heads:
            options = {"bidirectional": True, "pool": "mean"} if name == "lstm" else {}
            head = registry.build_part("head", {"name": name, "hidden": HIDDEN} | options, 512)
            classifier = torch.nn.Linear(output_width(head, 512), len(clips.labels))

            def logits_of(x, head=head, classifier=classifier):
                return classifier(head(x, x.new_ones(x.shape[:2], dtype=torch.bool)))

            train_plainly([head, classifier], logits_of, batches, self.epochs, self.device)


class PoseTraining:
    one_thread = True

    def __str__(self):
        return "`pose/quick` on `include50`, one thread: CPU time of the whole run"

    def zoo(self, datasets, scratch):
        import zoo

        import_what_training_needs()
        started = time.process_time()
        zoo.train("pose/quick", datasets / "include50" / "clips.csv", scratch / "run")
        return time.process_time() - started
