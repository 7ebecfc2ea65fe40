import pytest

from zoo import ZooError
from zoo.recipe import load_recipe, recipe_yaml, stages_of
from zoo.utils.files import bundled_recipes


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_shown_recipe_can_be_copied_and_loaded(name, tmp_path):
    recipe = load_recipe(name, ["head=gru", "seed=3", "train.epochs=2", "trainer.devices=1"])
    (tmp_path / "copy.yaml").write_text(recipe_yaml(recipe), "utf-8")
    assert load_recipe(tmp_path / "copy.yaml") == recipe
    assert {stage.train.epochs for stage in stages_of(recipe)} == {2}


def test_a_new_name_drops_the_old_options_and_the_same_name_keeps_them():
    assert load_recipe("autsl/cnn_lstm", ["head=pool"]).head == {"name": "pool", "pool": "mean"}
    assert load_recipe("autsl/cnn_lstm", ["head.name=gru"]).head["hidden"] == 256
    assert load_recipe("autsl/cnn_lstm", ["head=lstm"]).head["hidden"] == 512


def test_head_sets_every_streams_head():
    assert load_recipe("fusion/frames_pose").streams["rgb"].head["name"] == "tcn"
    recipe = load_recipe("fusion/frames_pose", ["head=gru", "streams.hand.head=lstm"])
    assert [(s.head or recipe.head)["name"] for s in recipe.streams.values()] == [
        "gru",
        "lstm",
        "gru",
    ]


def test_the_order_of_overrides_does_not_lose_an_option():
    assert load_recipe("pose/default", ["head.hidden=7", "head=gru"]).head["hidden"] == 7


def test_values_take_their_declared_types():
    recipe = load_recipe("pose/default", ["train.lr=1e-4", "dropout=0", "train.epochs='3'"])
    assert (recipe.train.lr, recipe.train.epochs) == (0.0001, 3)
    assert isinstance(recipe.dropout, float)


def test_a_star_reaches_every_stream():
    recipe = load_recipe("autsl/cnn_lstm_rgbd", ["streams.*.view.size=64"])
    assert [stream.view["size"] for stream in recipe.streams.values()] == [64, 64]


def test_files_inherit_from_files_beside_them(tmp_path):
    (tmp_path / "a.yaml").write_text("base: pose/default\nhead: {name: gru, hidden: 9}")
    (tmp_path / "b.yaml").write_text("base: a.yaml\nhead: {layers: 2}")
    head = load_recipe(tmp_path / "b.yaml").head
    assert (head["name"], head["hidden"], head["layers"]) == ("gru", 9, 2)
    (tmp_path / "a.yaml").write_text("base: b.yaml")
    with pytest.raises(ZooError, match="inherits from itself"):
        load_recipe(tmp_path / "b.yaml")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "did you mean epochs"),
        ("haed=gru", "did you mean head"),
        ("head=lsmt", "did you mean lstm"),
        ("head.pool=atention", "did you mean attention"),
        ("train.lr=fast", "should be a valid number, not 'fast'"),
        ("train.lr=.nan", "finite"),
        ("train.epochs=0", "greater than or equal to 1"),
        ("train.epochs=1.5", "valid integer"),
        ("train=3", "expected keys and values"),
        ("streams.pose.backbone=timm", "use conv_transformer or gcn or slgcn"),
        ("streams.pose.neck=fpm", "use null"),
        ("streams.pose=null", "at least one"),
        ("streams.other.view=frames", "backbone is required"),
        ("producers.depth=mediapipe", "makes pose"),
        ("stages.0.seed=1", "0 earlier stages"),
        ("description=${oc.env:HOME}", "do not support"),
        ("epochs", "key=value"),
        ("head=[", "valid YAML"),
    ],
)
def test_mistakes_are_refused_with_a_remedy(override, message):
    with pytest.raises(ZooError, match=message):
        load_recipe("pose/default", [override])


def test_all_mistakes_come_at_once():
    with pytest.raises(ZooError, match=r"(?s)lsmt.*epoch"):
        load_recipe("pose/default", ["head=lsmt", "train.epoch=1"])


def test_an_unknown_recipe_names_the_nearest():
    with pytest.raises(ZooError, match="did you mean pose/default"):
        load_recipe("pose/defualt")
