"""RGB training, against the loop that most repositories have.

Both sides train a pretrained ResNet-18 and a BLSTM on the same clips, frames, size and batch, with
random times and mirroring; and with random crops and colour too when the backbone trains. Neither
is timed while it imports libraries. The zoo also pays for its checkpoints and its model file.
"""

import os
from dataclasses import dataclass

from benchmarks.common import some_rows, timed, write_rows

FRAMES, BATCH, HIDDEN, MODEL = 16, 8, 128, "resnet18.a1_in1k"


@dataclass
class RgbTraining:
    clips: int
    epochs: int
    size: int
    frozen: bool

    def __str__(self):
        backbone = "frozen" if self.frozen else "all training"
        return f"ResNet-18 {backbone}: {self.clips} clips, {self.epochs} epochs, {self.size} px"

    def zoo(self, table, scratch):
        import timm  # noqa: F401

        import zoo

        rows = [
            {"rgb": r["rgb"], "label": r["label"], "split": "train"}
            for r in some_rows(table, self.clips + 1)
        ]
        rows[-1]["split"] = "val"  # or it would hold out an eighth, and train on fewer
        augment = "" if self.frozen else ", affine: 0.1, colour: 0.2"
        (scratch / "recipe.yaml").write_text(f"""
            streams:
              rgb:
                view: {{name: frames, size: {self.size}, fit: crop{augment}}}
                backbone: {{name: timm, model: {MODEL}, train_last: {0 if self.frozen else "null"}}}
            head: {{name: lstm, hidden: {HIDDEN}, bidirectional: true, pool: mean}}
            sampling: {{frames: {FRAMES}, jitter: 1, mirror: 0.5}}
            train: {{epochs: {self.epochs}, batch_size: {BATCH}, keep: last}}
        """)
        return timed(
            zoo.train,
            scratch / "recipe.yaml",
            write_rows(scratch / "clips.csv", rows),
            scratch / "run",
        )

    def plain(self, table, scratch):
        import decord  # noqa: F401
        import timm  # noqa: F401
        import torch._dynamo  # noqa: F401  (optimisers import it)

        return timed(self._plain_loop, some_rows(table, self.clips + 1)[:-1])

    def _plain_loop(self, rows):
        import timm
        import torch

        labels = sorted({row["label"] for row in rows})
        backbone = timm.create_model(MODEL, pretrained=True, num_classes=0)
        backbone.requires_grad_(not self.frozen).train(not self.frozen)
        lstm = torch.nn.LSTM(backbone.num_features, HIDDEN, batch_first=True, bidirectional=True)
        classifier = torch.nn.Linear(2 * HIDDEN, len(labels))
        optimizer = torch.optim.AdamW(
            torch.nn.ModuleList([backbone, lstm, classifier]).parameters()
        )
        clips = _Videos(rows, labels, self.size, augment=not self.frozen)
        loader = torch.utils.data.DataLoader(
            clips, BATCH, shuffle=True, num_workers=os.cpu_count(), persistent_workers=True
        )
        for _ in range(self.epochs):
            for frames, targets in loader:
                features = backbone(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])
                loss = torch.nn.functional.cross_entropy(
                    classifier(lstm(features)[0].mean(1)), targets
                )
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()


class _Videos:
    def __init__(self, rows, labels, size, augment):
        import decord
        import torch
        from torchvision.transforms import v2

        height, width = decord.VideoReader(rows[0]["rgb"])[0].shape[:2]
        self.shape = [round(side * size / min(height, width)) for side in (width, height)]
        self.rows, self.labels = rows, labels
        changes = (
            [v2.RandomResizedCrop(size, (0.8, 1)), v2.ColorJitter(0.2, 0.2)] if augment else []
        )
        self.transform = v2.Compose(
            [
                v2.CenterCrop(size),
                *changes,
                v2.RandomHorizontalFlip(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
            ]
        )

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        import decord
        import torch

        # Scaled while decoding, which is decord at its fastest.
        video = decord.VideoReader(
            self.rows[index]["rgb"], decord.cpu(), *self.shape, num_threads=1
        )
        places = (torch.arange(FRAMES) + 0.999 * torch.rand(FRAMES)) * len(video) / FRAMES
        frames = torch.from_numpy(video.get_batch(places.long().tolist()).asnumpy())
        return self.transform(frames.permute(0, 3, 1, 2)), self.labels.index(
            self.rows[index]["label"]
        )
