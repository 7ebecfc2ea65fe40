"""SGD, mixup, a rate for the backbone, averaged weights, several views, and what trains."""

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback

import zoo
from tests.support import QUICK, rows_of
from zoo.data.batching.sampling import scoring_draws
from zoo.data.track import Track
from zoo.recipe.schema import Sampling
from zoo.utils.masks import blend_clips
from zoo.views.keypoints import Keypoints

BIAS = "network.readouts.0.classifier.bias"


class Record(Callback):
    def __init__(self):
        self.weights, self.gradients, self.validated = [], [], []

    def on_train_start(self, trainer, module):
        self.on_train_batch_end(trainer, module)

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.gradients.append({n: p.grad.clone() for n, p in module.named_parameters()})

    def on_train_batch_end(self, trainer, module, *_):
        self.weights.append({n: p.detach().clone() for n, p in module.named_parameters()})

    def on_validation_epoch_end(self, trainer, module):
        self.validated.append(module.state_dict()[BIAS].clone())


def test_sgd_steps_with_momentum_and_the_backbone_has_its_own_rate(table, tmp_path):
    rates = ["train.lr=0.1", "train.backbone_lr=0.01", "train.schedule=constant"]
    settings = [*QUICK, *rates, "train.optimizer=sgd", "train.momentum=0.5", "train.weight_decay=0"]
    zoo.train("demo/pose", table, tmp_path, settings, callbacks=[seen := Record()])
    for name, before in seen.weights[1].items():
        velocity = seen.gradients[1][name] + 0.5 * seen.gradients[0][name]
        expected = before - (0.01 if "backbone" in name else 0.1) * velocity
        torch.testing.assert_close(seen.weights[2][name], expected)


def test_the_moving_average_is_what_is_validated_and_kept(table, tmp_path):
    settings = [*QUICK, "train.ema=0.3", "train.keep=last"]
    run = zoo.train("demo/pose", table, tmp_path, settings, callbacks=[seen := Record()])
    averages = [seen.weights[0][BIAS]]
    for weights, decay in zip(seen.weights[1:], (2 / 11, 3 / 12, 0.3, 0.3), strict=True):
        averages.append(decay * averages[-1] + (1 - decay) * weights[BIAS])
    torch.testing.assert_close(seen.validated[:2], averages[2::2])
    torch.testing.assert_close(zoo.load(run).network.readouts[0].classifier.bias, averages[-1])


def test_mixup_blends_each_clip_with_its_opposite_at_its_own_length():
    x = torch.tensor([[1.0, 1, 1, 1], [4, 8, 0, 0]])[..., None]
    blended = blend_clips(x, x[..., 0] > 0, 0.75)[..., 0]
    assert blended.tolist() == [[1.75, 1.75, 2.75, 2.75], [3.25, 6.25, 0, 0]]


def test_mixup_weighs_both_labels_by_their_shares(table, monkeypatch):
    module, data = zoo.build("demo/pose", table, ["train.mixup=0.4", "objective.smoothing=0"])
    batch, labels, _ = next(iter(data.train_dataloader()))
    monkeypatch.setattr(torch.distributions.Beta, "sample", lambda _: torch.tensor(0.75))
    network = module.network.eval()
    logits = network.readouts[0](*network.encode(batch, 0.75)[0])
    targets = 0.75 * torch.eye(3)[labels] + 0.25 * torch.eye(3)[labels.flip(0)]
    expected = torch.nn.functional.cross_entropy(logits, targets)
    torch.testing.assert_close(network.loss(batch, labels), expected)
    assert not torch.allclose(logits, network.readouts[0](*network.encode(batch)[0]))


def test_views_interleave_in_time_and_come_in_mirrored_pairs():
    track = Track.with_even_times(np.zeros(8), 1)
    plain = scoring_draws(Sampling(frames=2, views=2), track)
    assert [(d.positions.tolist(), d.mirror) for d in plain] == [
        ([1 / 8, 5 / 8], False),
        ([3 / 8, 7 / 8], False),
    ]
    paired = scoring_draws(Sampling(frames=2, views=2, mirror=0.5), track)
    assert [(d.positions.tolist(), d.mirror) for d in paired] == [
        ([0.25, 0.75], False),
        ([0.25, 0.75], True),
    ]


def test_several_views_score_alike_in_training_evaluation_and_prediction(table, rows, tmp_path):
    run = zoo.train("demo/pose", table, tmp_path, [*QUICK, "sampling.views=4"])
    first, model = rows_of(run.path / "predictions.csv")[0], zoo.load(run)
    (pose,) = (row["pose"] for row in rows if row["rgb"].endswith(first["id"]))
    best = model.predict(pose, size=(64, 48))[0]
    assert best == (first["predicted"], pytest.approx(float(first["score"]), abs=1e-4))
    assert zoo.evaluate(run, table)["test"] == run.metrics["test"]


def test_evaluation_can_change_the_number_of_views(pose_run, table, tmp_path, monkeypatch):
    rows_scored, forward = [], Keypoints.forward

    def counted(view, inputs, *rest):
        rows_scored.append(len(inputs["pose"]))
        return forward(view, inputs, *rest)

    joined = zoo.ensemble(
        [pose_run, pose_run.path / "model.safetensors"], tmp_path / "a.safetensors"
    )
    monkeypatch.setattr(Keypoints, "forward", counted)
    for model in (pose_run, joined):
        zoo.evaluate(model, table, overrides=["sampling.views=3"])
        assert rows_scored[-1] == 3 * 6


@pytest.mark.parametrize(
    ("splits", "clips", "said"),
    [("train+val", [18, 0, 6], "validation clips trained too"), ("all", [24, 0, 0], "Nothing was")],
)
def test_training_on_more_than_the_training_split(splits, clips, said, table, tmp_path, cli):
    assert (
        said
        in cli("train", "demo/pose", table, *QUICK, "--train-on", splits, "--out", tmp_path).out
    )
    card = zoo.load(tmp_path).card
    assert list(card.provenance["clips"].values()) == clips
    assert said in card.provenance["caveats"][-1]
    cli("train", "demo/pose", table, *QUICK, "--out", tmp_path, status=1)
