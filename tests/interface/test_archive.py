import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from hiergen import Hierarchy, Model
from hiergen.errors import InputError
from hiergen.storage import archive
from hiergen.storage.schema import BY_TAG, stored


def forge(path, value, format=2, **arrays):
    document = json.dumps({"kind": "model", "format": format, "value": value}).encode()
    np.savez(path, document=np.frombuffer(document, np.uint8), **arrays)


def test_values_come_back_whole(tmp_path):
    value = {
        "a": (1, None, 2.5, 2**70),
        3: [Hierarchy.parse("a (b c)"), np.eye(2), sparse.eye_array(3).tocsr()],
    }
    archive.save(tmp_path / "file", value)
    assert repr(archive.load(tmp_path / "file", dict)) == repr(value)


@pytest.mark.parametrize("last", [0.5, 0.1, 1e6, 1e-9])
def test_sparse_values_take_half_the_room_only_where_nothing_is_lost(tmp_path, last):
    matrix = sparse.csr_array(np.append(np.ones(99_999), last).astype(np.float32).reshape(100, -1))
    archive.save(path := tmp_path / "file", [matrix])
    (loaded,) = archive.load(path, list)
    assert loaded.dtype == np.float32 and np.array_equal(loaded.data, matrix.data)
    assert (path.stat().st_size < 5 * matrix.nnz) == (last == 0.5)


def test_a_newer_file_is_refused(tmp_path):
    forge(tmp_path / "model.npz", None, format=3, later=np.zeros(2, np.complex64))
    with pytest.raises(InputError, match="newer hiergen"):
        Model.load(tmp_path)


def test_any_damage_is_refused_or_harmless(tmp_path):
    archive.save(path := tmp_path / "file", [np.arange(40)])
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert archive.load(path, list)[0].tolist() == list(range(40))
            except InputError:
                continue


@pytest.mark.parametrize("value", [{"array": "code"}, {"object": ["Popen", {"dict": [["args", "true"]]}]}])
def test_loading_builds_nothing_but_data(tmp_path, value):
    forge(tmp_path / "model.npz", value, code=np.array([print], object))
    with pytest.raises(InputError, match="not a hiergen file"):
        archive.load(tmp_path / "model.npz", object)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    archive.save(tmp_path / "file", [1])
    monkeypatch.setattr(np, "savez", lambda file, **arrays: (file.write(b"half"), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        archive.save(tmp_path / "file", [2])
    assert archive.load(tmp_path / "file", list) == [1]
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_the_manual_lists_every_tag_and_field_of_a_model():
    """A change here is a change of format. To rename a field without one, see `stored`."""
    page = (Path(__file__).parents[2] / "docs/format.md").read_text("utf-8")
    listed = {
        tag: fields.split(", ")
        for tag, fields in re.findall(r"^\| `([\w-]+)` \| ([\w, ]+) \|", page.partition("## The objects")[2], re.M)
    }
    assert len(listed) > 15
    for tag, names in listed.items():
        attributes = [BY_TAG[tag].attributes.get(name, name) for name in names]
        assert attributes == [field.name for field in dataclasses.fields(BY_TAG[tag].kind) if field.init]


def test_a_class_and_its_fields_can_be_renamed(tmp_path, monkeypatch):
    archive.save(tmp_path / "file", Hierarchy.parse("a (b c)"))
    monkeypatch.delitem(BY_TAG, "hierarchy")
    renamed = stored("hierarchy", classes="leaves")(
        dataclasses.make_dataclass("Tree", [("parents", tuple), ("leaves", tuple)])
    )
    assert archive.load(tmp_path / "file", renamed).leaves == ("a", "b", "c")
    del BY_TAG["hierarchy"]
