import json

import numpy as np
import pytest
from scipy import sparse

from hiergen import Hierarchy, Model, archive
from hiergen.errors import InputError


def forge(path, value, format=archive.FORMAT, **arrays):
    document = json.dumps({"format": format, "value": value}).encode()
    np.savez(path, document=np.frombuffer(document, np.uint8), **arrays)


def test_values_come_back_whole(tmp_path):
    value = {
        "a": (1, None, 2.5, 2**70),
        3: [Hierarchy.parse("a (b c)"), np.eye(2), sparse.eye_array(3).tocsr()],
    }
    archive.save(tmp_path / "file", value)
    assert repr(archive.load(tmp_path / "file", dict)) == repr(value)


def test_a_newer_file_is_refused(tmp_path):
    forge(tmp_path / "model.npz", None, format=archive.FORMAT + 1)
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
