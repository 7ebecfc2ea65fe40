import hashlib
import importlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import zoo
from tests.support import ROOT, SHARED, needs_real_data, random_pose
from zoo.hub.index import index_entries
from zoo.hub.locating import open_model
from zoo.utils.downloads import DownloadError
from zoo.utils.files import bundled_recipes

each_entry = pytest.mark.parametrize("entry", list(index_entries()), ids=lambda entry: entry.name)


def reads_pictures(entry):
    return entry.name.startswith(("rgb/", "fusion/"))


def loaded(entry):
    try:
        return zoo.load(entry.name)
    except DownloadError:
        assert reads_pictures(entry)
        pytest.skip("its backbone's public weights have not been downloaded")


def test_the_index_and_the_folder_agree_and_stay_small():
    files = set((ROOT / "checkpoints").glob("*.safetensors"))
    assert files == {Path(entry.source) for entry in index_entries()}
    assert sum(file.stat().st_size for file in files) < 40e6
    assert {entry.name.partition("/")[0] for entry in index_entries()} == {
        "pose",
        "rgb",
        "fusion",
        "taf",
        "stmap",
        "ogru",
    }


@each_entry
def test_an_entry_is_complete_and_true_of_its_file(entry):
    assert all(value for key, value in asdict(entry).items() if key != "former_sha256")
    assert entry.recipe in bundled_recipes()
    assert entry.sha256 == hashlib.sha256(Path(entry.source).read_bytes()).hexdigest()
    assert ("non-commercial" in entry.terms.lower()) == ("wlasl" in entry.data.lower())
    assert torch.float32 not in {tensor.dtype for tensor in load_file(entry.source).values()}
    card = open_model(entry.name).card
    assert card.labels == entry.labels
    assert ("video" in card.provenance["metrics"]) == ("wlasl" in entry.data)
    warns = "official test videos" in " ".join(card.provenance["caveats"])
    assert warns == ("wlasl" in entry.data.split(", "))
    assert card.provenance["metrics"]["test"] == entry.metrics
    assert card.lineage[0]["terms"] == entry.terms


@each_entry
def test_a_checkpoint_scores_every_sign(entry, rows, tmp_path):
    model = loaded(entry)
    assert 0 < model.network.gallery.threshold < 1
    if reads_pictures(entry):
        clip, layout = {modality: rows[0][modality] for modality in ("rgb", "pose")}, None
    else:
        clip, layout = tmp_path / "all.npy", "skeleton"
        np.save(clip, random_pose(9)[0] + torch.tensor([0, 0, 2, 0]))
    everything = model.predict(clip, top=len(entry.labels), layout=layout)
    assert sum(score for _, score in everything) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
@needs_real_data
@each_entry
def test_evaluating_again_gives_the_figure_in_the_index(entry, tmp_path, monkeypatch):
    loaded(entry)
    monkeypatch.syspath_prepend(ROOT / "tools")
    tables_of = importlib.import_module("checkpoints").tables_of
    tables = tables_of(entry.name, entry.data.split(", "), SHARED / "data", tmp_path)
    measured = zoo.evaluate(entry.name, tables, skip_bad=True)
    assert measured["test"] == pytest.approx(entry.metrics, abs=1e-6)
    assert not any("was trained on" in note for note in measured["notes"])
