import unicodedata

import openpyxl
import pytest

from zoo import ZooError
from zoo.data.source import read_clips

HEADER = ["pose", "label", "signer", "split", "fps"]
LABELS = ["NA", "null", "01", "TRUE", "THIS/IT", "žuta", "شكرا", "a, b; c"]
SPLITS = ["train", "val", "test", "train"] * 2
ROWS = [
    [f"my poses/{n}.npy", *cells, "12.5"]
    for n, cells in enumerate(zip(LABELS, "01020304", SPLITS, strict=True))
]


def text(rows, separator=",", ending="\n"):
    return "".join(
        separator.join(f'"{cell}"' if "," in cell else cell for cell in row) + ending
        for row in rows
    )


def changed(column, change):
    return [HEADER, *([change(c) if n == column else c for n, c in enumerate(row)] for row in ROWS)]


CLEAN = text([HEADER, *ROWS])
SPELLINGS = {"train": "Train", "val": "validation", "test": " TEST "}
VARIANTS = {
    "semicolons": text(changed(4, lambda fps: "12,5"), ";").encode(),
    "tabs": text([HEADER, *ROWS], "\t").encode(),
    "excel's unicode text": text([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "crlf": text([HEADER, *ROWS], ending="\r\n").encode(),
    "spaces": text([[f" {name.upper()} " for name in HEADER], *ROWS], ", ").encode(),
    "empty rows": text([[""], HEADER, [""] * 5, *ROWS, [""]]).encode(),
    "title": text([["Signs, spring"], [""], HEADER, *ROWS]).encode(),
    "other columns": text([[*row, "x", ""] for row in [HEADER, *ROWS]]).encode(),
    "backslashes": text(changed(0, lambda path: path.replace("/", "\\"))).encode(),
    "split spellings": text(changed(3, SPELLINGS.get)).encode(),
    "dev": CLEAN.replace(",val,", ",dev,").encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "path column": CLEAN.replace("pose,", "path,", 1).encode(),
}


def read(folder, content, **options):
    (folder / "clips.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_clips(folder / "clips.csv", options)


def test_labels_and_signers_stay_text(tmp_path):
    clips = read(tmp_path, CLEAN)
    assert [clip.label for clip in clips] == LABELS
    assert (clips[0].id, clips[0].signer, clips[0].fps) == ("my poses/0.npy", "0", 12.5)
    assert clips[0].files == {"pose": tmp_path / "my poses" / "0.npy"}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(variant, tmp_path):
    assert read(tmp_path, VARIANTS[variant]) == read(tmp_path, CLEAN)


def test_a_workbook_reads_as_it_shows(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes first"])
    sheet = workbook.create_sheet()
    for row in [["A title"], [], HEADER, *ROWS]:
        sheet.append(row)
    sheet["B6"], sheet["B6"].number_format, sheet["B7"], sheet["E4"] = 1, "00", True, 12.5
    workbook.save(tmp_path / "clips.xlsx")
    assert read_clips(tmp_path / "clips.xlsx", {}) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("pose,label\n", "lists no clips"),
        ("file,gloss\na.npy,x\n", "its columns are file, gloss"),
        ("pose,label,label\na.npy,x,y\n", "more than one column named label"),
        ("pose,label\na.npy,\n", "row 2: the label is empty"),
        ('pose,label\na.npy,"x\nb.npy,y\n', "row 2: .* quote left open"),
        ("pose,label\na.npy,x, y\n", "row 2: more cells"),
        ("pose,label\na.npy,x\na.npy,y\n", "row 3: 'a.npy' is already in row 2"),
        ("pose,label,split\na.npy,x,train\nb.npy,x,\n", "row 3: the split is ''"),
        ("rgb,label,start,end\na.mp4,x,3,1\n", "not after the start"),
        ("rgb,label,start\na.mp4,x,0:03\n", "not a number of seconds"),
        ("pose,label,width\na.npy,x,640\n", "width and height together"),
        ("pose,label\na.npy,žuta\n".encode("cp1250"), "save it as UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(ZooError, match=message):
        read(tmp_path, content)


def test_cuts_of_one_file_are_different_clips(tmp_path):
    clips = read(tmp_path, "rgb,label,start,end\na.mp4,x,0,1.5\na.mp4,y,1.5,3\n")
    assert [clip.id for clip in clips] == ["a.mp4@0-1.5", "a.mp4@1.5-3"]


def test_one_signer_in_two_spellings_is_one_signer(tmp_path):
    clips = read(tmp_path, "pose,label,signer\na.npy,x,Ana\nb.npy,x,ana \n")
    assert [clip.signer for clip in clips] == ["Ana", "Ana"]


def test_stills_join_into_runs_of_one_signer_and_sign(tmp_path):
    stills = [f"{who}{n}.png,x,{who}\n" for who in "ab" for n in range(5)]
    runs = read(tmp_path, "".join(["rgb,label,signer\n", *stills]), runs=3)
    names = [[path.stem for path in run.files["rgb"]] for run in runs]
    assert names == [["a0", "a1", "a2"], ["a3", "a4"], ["b0", "b1", "b2"], ["b3", "b4"]]
