import pytest

from zoo import ZooError
from zoo.data.source import read_clips


def clips_in(root, *names, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return read_clips(root, options)


def test_clips_are_found_and_litter_is_not(tmp_path):
    litter = [
        "yes/.DS_Store",
        "yes/._a.MOV",
        "yes/Thumbs.db",
        "yes/notes.txt",
        "__MACOSX/yes/a.mp4",
    ]
    clips = clips_in(
        tmp_path, "yes/take 10.MOV", "yes/take 2.MP4", "no/x.webm", "README.md", *litter
    )
    assert [(clip.id, clip.label) for clip in clips] == [
        ("no/x.webm", "no"),
        ("yes/take 2.MP4", "yes"),
        ("yes/take 10.MOV", "yes"),
    ]


def test_split_folders_are_recognised(tmp_path):
    clips = clips_in(tmp_path, "Train/a/1.npy", "validation/a/2.npy", "test/a/3.npy")
    assert {clip.id[-5]: clip.split for clip in clips} == {"1": "train", "2": "val", "3": "test"}


def test_a_sign_may_be_called_train_and_a_stray_clip_is_mentioned(tmp_path, caplog):
    clips = clips_in(tmp_path, "train/1.mp4", "bus/1.mp4", "stray.mp4", "bus/2.heic")
    assert [(clip.label, clip.split) for clip in clips] == [("bus", None), ("train", None)]
    assert "stray.mp4 is left out" in caplog.text
    assert "1 .heic" in caplog.text


def test_a_pattern_describes_any_tree(tmp_path):
    (clip,) = clips_in(tmp_path, "p7/thank you_03.mp4", pattern="{signer}/{label}_*")
    assert (clip.signer, clip.label) == ("p7", "thank you")


def test_modalities_of_one_take_are_one_clip(tmp_path):
    (clip,) = clips_in(tmp_path / "a", "x/1_color.mp4", "x/1_depth.mp4", "x/1.npy")
    assert sorted(clip.files) == ["depth", "pose", "rgb"]
    (clip,) = clips_in(
        tmp_path / "b", "rgb/x/1.mp4", "depth/x/1.mp4", pattern="{modality}/{label}/*"
    )
    assert sorted(clip.files) == ["depth", "rgb"]


def test_two_videos_with_one_stem_are_two_clips(tmp_path):
    assert len(clips_in(tmp_path, "x/1.mp4", "x/1.mov")) == 2


def test_a_folder_of_frames_is_one_clip(tmp_path):
    (clip,) = clips_in(tmp_path, "x/take/0.npy", "x/take/1.npy")
    assert clip.files == {"pose": tmp_path / "x" / "take"}


def test_a_deeper_tree_is_not_mistaken_for_labels(tmp_path):
    with pytest.raises(ZooError, match="--pattern"):
        clips_in(tmp_path, "signer1/hello/1.mp4")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{singer}/{label}/*", "did you mean signer"),
        ("*/*", "needs {label}"),
        ("a/{label}/*", "no clips"),
    ],
)
def test_a_wrong_pattern_is_explained(pattern, message, tmp_path):
    with pytest.raises(ZooError, match=message):
        clips_in(tmp_path, "x/1.mp4", pattern=pattern)
