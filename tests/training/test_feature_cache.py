import pytest
import torch

import zoo
from tests.support import shrunk
from zoo.data.clips import SPLITS
from zoo.models.backbones.timm import Timm
from zoo.training.lightning.trainer import make_trainer

RECIPE = "autsl/cnn_lstm"


def built(table, *overrides, precision="32-true"):
    module, data = zoo.build(RECIPE, table, [*shrunk(RECIPE), *overrides])
    data.cache_features(make_trainer({"precision": precision, "accelerator": "cpu"}), SPLITS)
    return module.eval(), data


@pytest.mark.parametrize("train_last", [0, 2])
def test_cached_features_give_the_scores_of_the_whole_network(train_last, table, empty_cache):
    # Dense enough to hold every frame, so that even random sampling must pick the same ones.
    options = [
        f"streams.rgb.backbone.train_last={train_last}",
        "train.cache_density=64",
        "sampling.mirror=0.5",
        "sampling.trim=0.2",
    ]
    (module, cached), (_, direct) = (
        built(table, *options),
        built(table, *options, "train.cache_gb=0"),
    )
    for loader, tolerance in (("test_dataloader", 1e-6), ("train_dataloader", 1e-3)):
        quick, slow = (next(iter(getattr(data, loader)())).batch for data in (cached, direct))
        assert (list(quick.inputs["rgb"]), list(slow.inputs["rgb"])) == (["cached"], ["frames"])
        found, expected = (module.network.encode(batch)[0][0] for batch in (quick, slow))
        torch.testing.assert_close(
            found[slow.mask], expected[slow.mask], atol=tolerance, rtol=tolerance
        )
    assert 0 < quick.mirror.sum() < 6


def test_repeated_frames_and_a_view_that_never_mirrors_are_computed_once(
    table, empty_cache, monkeypatch
):
    options = ["streams.rgb.view={name: hand, size: 32}", "sampling.mirror=0.5"]
    options += ["sampling.frames=200", "train.cache_density=64"]
    shapes, frozen = [], Timm.run_frozen
    monkeypatch.setattr(
        Timm, "run_frozen", lambda self, x, mask: shapes.append(x.shape) or frozen(self, x, mask)
    )
    module, cached = built(table, *options)
    assert {shape[0] for shape in shapes} == {1}
    assert max(shape[1] for shape in shapes) < 100
    _, direct = built(table, *options, "train.cache_gb=0")
    for loader in ("test_dataloader", "train_dataloader"):
        batches = (next(iter(getattr(data, loader)())).batch for data in (cached, direct))
        found, expected = (module.network.encode(batch)[0][0] for batch in batches)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_heads_share_features_but_weights_views_and_precisions_do_not(
    table, empty_cache, monkeypatch
):
    def folders(*overrides, **precision):
        built(table, *overrides, **precision)
        return len(list((empty_cache / "features").iterdir()))

    assert folders() == 2  # for training, and for evaluation
    assert folders("seed=1") == 4  # these weights are random, so another seed gives others
    assert folders("streams.rgb.view.size=40") == 6
    assert folders(precision="bf16-mixed") == 7
    monkeypatch.setattr(
        Timm,
        "run_frozen",
        lambda self, x, mask, frozen=Timm.run_frozen: (
            frozen(self, x, mask) if not x.any() else pytest.fail("recomputed")
        ),
    )
    assert folders("head=gru") == 7


def test_augmented_pixels_are_never_cached(table, empty_cache):
    built(table, "streams.rgb.view.colour=0.2")
    assert not (empty_cache / "features").exists()


@pytest.mark.parametrize("limit", ["train.cache_gb", "ZOO_CACHE_GB"])
def test_features_without_room_are_computed_in_each_epoch(
    limit, table, empty_cache, caplog, monkeypatch
):
    zoo.build(RECIPE, table, shrunk(RECIPE))
    if limit.isupper():
        monkeypatch.setenv(limit, str((sum(zoo.cache().sizes.values()) + 100) / 1e9))
    data = built(table, *[f"{limit}=0.0000001"] * limit.islower())[1]
    assert "frames" in next(iter(data.train_dataloader())).batch.inputs["rgb"]
    assert "recomputed each epoch" in caplog.text and limit in caplog.text
