import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from zoo.models.backbones import Signal
from zoo.models.backbones.convnet import ConvNet
from zoo.models.backbones.graph import adjacency
from zoo.models.backbones.pointnet import PointNet, TNet
from zoo.models.backbones.shift import shift_in_time
from zoo.models.blocks import SelfAttention
from zoo.models.calibration import Calibration, modality_shares
from zoo.models.fusion import Concat
from zoo.models.heads.minimal_gru import MinimalGRULayer
from zoo.models.heads.pooling import Pool
from zoo.models.heads.recurrent import GRU, LSTM, RNN
from zoo.models.necks import FeaturePooling, Grid
from zoo.models.objectives import PerFrame
from zoo.utils.masks import apply_to_frames, stretch_clips

LENGTHS = torch.tensor([5, 2, 3])
MASK = torch.arange(5) < LENGTHS[:, None]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def plain(*tensors):
    return [tensor.detach().numpy() for tensor in tensors]


@pytest.mark.parametrize("kind", [LSTM, GRU, RNN])
def test_masked_recurrence_equals_pytorchs_packed_one(kind):
    head, x = kind(4, hidden=3, layers=2, bidirectional=True), torch.randn(3, 5, 4)
    packed = kind.layer(4, 3, 2, batch_first=True, bidirectional=True)
    for depth, directions in enumerate(head.layers):
        for layer, suffix in zip(directions, ("", "_reverse"), strict=True):
            for name, value in layer.named_parameters():
                getattr(packed, name.replace("l0", f"l{depth}") + suffix).data = value.data
    state = packed(pack_padded_sequence(x, LENGTHS, batch_first=True, enforce_sorted=False))[1]
    last = state[0] if kind is LSTM else state
    torch.testing.assert_close(head(x, MASK), torch.cat([last[-2], last[-1]], 1))


def test_the_minimal_gru_follows_equations_2_4_and_6():
    layer, x = MinimalGRULayer(4, 3), torch.randn(1, 6, 4)
    (w_z, w_h), (b_z, b_h), (u_z, u_h) = (np.split(each, 2) for each in plain(*layer.parameters()))
    h, expected = np.zeros(3), []
    for step in x[0].numpy():
        z, n = expit(w_z @ step + u_z @ h + b_z), expit(w_h @ step + u_h @ h + b_h)
        expected.append(h := z * h + (1 - z) * n)
    np.testing.assert_allclose(layer(x)[0][0].detach(), expected, atol=1e-6)


def test_attention_follows_equations_2_to_4():
    head, x = Pool(4, "attention"), torch.randn(3, 5, 4)
    w, b, v = plain(*head.parameters())
    for context, clip, length in zip(head(x, MASK).detach(), x.numpy(), LENGTHS, strict=True):
        alpha = softmax([v[0] @ np.tanh(w @ h + b) for h in clip[:length]])
        np.testing.assert_allclose(context, alpha @ clip[:length], atol=1e-6)


def test_self_attention_equals_pytorchs():
    block, reference, x = (
        SelfAttention(8, 2, 0),
        nn.MultiheadAttention(8, 2, batch_first=True),
        torch.randn(3, 5, 8),
    )
    reference.in_proj_weight, reference.in_proj_bias = block.expand.parameters()
    reference.out_proj.load_state_dict(block.project.state_dict())
    torch.testing.assert_close(block.branch(x, MASK), reference(x, x, x, key_padding_mask=~MASK)[0])


def test_the_feature_pooling_module_has_four_fields_of_view():
    neck, impulse = FeaturePooling(Signal((1, 11, 11))), torch.zeros(1, 1, 1, 11, 11)
    impulse[..., 5, 5] = 1
    for name, parameter in neck.named_parameters():
        nn.init.constant_(parameter, "weight" in name)
    output = neck(impulse, MASK[:1, :1])[0, 0]
    assert output.shape == (512, 11, 11)
    reached = [output[128 * n].any(0).nonzero().ravel().tolist() for n in range(4)]
    assert reached == [[4, 6], [4, 5, 6], [3, 5, 7], [1, 5, 9]]


def test_the_small_cnn_has_the_papers_shape_and_xavier_weights():
    layers = [m for m in ConvNet(Signal((77, 64, 116))).modules() if isinstance(m, nn.Conv2d)]
    assert [(m.out_channels, m.stride[0]) for m in layers] == [
        (128, 2),
        (128, 1),
        (256, 2),
        (256, 1),
    ]
    assert layers[0].weight.std().item() == pytest.approx((2 / (9 * (77 + 128))) ** 0.5, rel=0.02)


def test_pointnet_has_the_keras_widths_and_ignores_the_order_of_points():
    network, clouds = PointNet(Signal((20, 3))).eval(), torch.randn(3, 5, 20, 3)
    widths = [m.out_features for m in [*network.early, *network.late] if isinstance(m, nn.Linear)]
    assert widths == [32, 32, 32, 64, 512]
    torch.testing.assert_close(
        network(clouds, MASK), network(clouds[:, :, torch.randperm(20)], MASK)
    )


def test_the_orthogonality_penalty_is_for_each_sample_alone():
    tnet, clouds, matrices = TNet(3, 0.001), torch.randn(4, 10, 3), []
    torch.testing.assert_close(tnet(clouds), clouds)
    assert tnet.extra_loss == 0
    nn.init.normal_(tnet.matrix.weight, std=0.1)
    tnet.matrix.register_forward_hook(lambda *call: matrices.extend(plain(*call[2].view(4, 3, 3))))
    tnet(clouds)
    expected = np.mean([0.001 * np.linalg.norm(a @ a.T - np.eye(3)) ** 2 for a in matrices])
    assert tnet.extra_loss.item() == pytest.approx(expected, rel=1e-4)


def test_short_clips_are_blended_as_by_linear_interpolation():
    x = torch.randn(3, 5, 1)
    for blended, clip, length in zip(
        stretch_clips(x, MASK, 8)[0], x, LENGTHS.tolist(), strict=True
    ):
        expected = np.interp(np.linspace(0, length - 1, 8), range(length), clip[:length, 0])
        np.testing.assert_allclose(blended[:, 0], expected, atol=1e-6)


def test_the_frame_objective_counts_each_real_frame_once():
    logits, labels = torch.randn(3, 5, 4), torch.tensor([0, 1, 3])
    expected = functional.cross_entropy(logits[MASK], labels.repeat_interleave(LENGTHS))
    torch.testing.assert_close(
        PerFrame().loss(lambda x, _: x[:, 0], logits, MASK, labels), expected
    )


def test_padding_stays_out_of_batch_norms():
    norm, x = nn.BatchNorm1d(2, momentum=1), torch.randn(3, 5, 2)
    apply_to_frames(norm, x, MASK)
    torch.testing.assert_close(norm.running_mean, x[MASK].mean(0))


def test_temporal_shift_moves_channels_within_each_clip():
    layer, x = nn.Linear(4, 4, bias=False), torch.arange(1.0, 16).view(3, 5, 1).expand(-1, -1, 4)
    nn.init.eye_(layer.weight)
    with shift_in_time([layer], 0.25, MASK):
        shifted = apply_to_frames(layer, x, MASK)
    assert shifted[2, :3].T.tolist() == [[0, 11, 12], [12, 13, 0], [11, 12, 13], [11, 12, 13]]


def test_graph_edges_come_from_the_skeleton():
    _, parents, children = adjacency(("nose", "left_shoulder", "right_shoulder", "left_wrist"))
    assert parents.tolist() == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]]
    assert children[0].tolist() == [0, 0.5, 0.5, 0]


def test_modality_dropout_never_blanks_every_stream():
    kept = Concat([1, 1], drop=0.5)([torch.ones(400, 1, 1)] * 2, torch.ones(400, 1)).sum((1, 2))
    assert kept.min() == 1
    assert (kept == 1).float().mean() == pytest.approx(0.5, abs=0.08)


def test_calibration_recovers_a_known_temperature_and_ignores_a_useless_stream():
    truth = 2 * torch.randn(4000, 5)
    targets = torch.distributions.Categorical(logits=truth).sample()
    calibration = Calibration(torch.ones(2))
    calibration.fit(torch.stack([4 * truth, torch.randn(4000, 5)], 1), targets)
    assert calibration.alone[0].item() == pytest.approx(0.25, abs=0.02)
    assert calibration.together.tolist() == pytest.approx([0.25, 0], abs=0.08)


def test_with_little_evidence_each_modality_keeps_an_equal_say():
    calibration = Calibration(modality_shares(["rgb", "rgb", "pose"], {}))
    truth = torch.randn(200, 5)
    calibration.fit(truth[:, None] + torch.randn(200, 3, 5), truth.argmax(1), independent=1)
    shares = calibration.together / calibration.together.sum()
    assert shares.tolist() == pytest.approx([0.25, 0.25, 0.5], abs=0.02)


def test_a_faultless_validation_set_does_not_give_certainty():
    calibration, logits = Calibration(torch.ones(1)), 5 * torch.eye(4).repeat(5, 1)[:, None]
    calibration.fit(logits, torch.arange(4).repeat(5))
    assert calibration(logits).softmax(1).max().item() == pytest.approx(1 - 0.75 / 22, abs=1e-3)


def test_the_grid_drops_the_same_places_all_through_a_clip_and_only_in_training():
    torch.manual_seed(0)
    neck = Grid(Signal((1, 4, 4)), channels=1, subtract=False, drop_places=0.5)
    neck.embed, maps = torch.nn.Identity(), torch.ones(50, 3, 1, 4, 4)
    mask = torch.ones(50, 3, dtype=torch.bool)
    shares = neck(maps, mask) / neck.eval()(maps, mask)
    assert torch.equal(shares, shares[:, :1].expand_as(shares))
    assert shares.unique().tolist() == pytest.approx([0, 2])
    assert shares.mean().item() == pytest.approx(1, abs=0.1)
