"""A model file that was changed in any way is refused, or still predicts. It never crashes the process."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest

import hiergen
from hiergen import Model
from hiergen.data import read_chunks
from hiergen.errors import InputError
from hiergen.report.predictions import Predictor

SAVED = Path(__file__).parents[1] / "saved" / "format-1"
MODELS = ["run/model.npz", "paper.model", "linear.model", "bsvm.model", "hrls.model", "kernel.model"]
STRAYS = [-1, 0, 1, 2, 7, 10**6, 2**31, 2**70, 0.5, float("nan"), None, "x", [], True]


def places(value):
    """Every (container, key) in a JSON document."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(item) if isinstance(item, dict | list) else ()


def changed_array(array, random):
    poked = array.copy()
    strays = {"i": [-1, 0, 10**6], "u": [0, 2**16 - 1]}.get(array.dtype.kind, [np.nan, 0])
    poked.flat[: random.randint(1, 2)] = random.choice(strays)
    shuffled = np.random.default_rng(0).permutation(array)
    return random.choice(
        [poked, poked, array[:-1], array[None], array.T, shuffled, array.astype(random.choice("ifeB"))]
    )


def damage(source, target, random):
    arrays = dict(np.load(source))
    document = json.loads(arrays.pop("document").tobytes())
    if random.random() < 0.5:
        name = random.choice(list(arrays))
        arrays[name] = changed_array(arrays[name], random)
    else:
        container, key = random.choice(list(places(document)))
        if random.random() < 0.2:
            del container[key]
        else:
            container[key] = random.choice(STRAYS)
    np.savez(target, document=np.frombuffer(json.dumps(document).encode(), np.uint8), **arrays)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_changed_model_is_refused_or_predicts(tmp_path, name):
    random, refusals = Random(name), 0
    Model.load(SAVED / name).save(tmp_path / "current")
    for _ in range(int(os.environ.get("HIERGEN_FUZZ", 250))):
        damage(random.choice([SAVED / name, tmp_path / "current"]), tmp_path / "model.npz", random)
        try:
            model = Model.load(tmp_path)
            (rows,) = read_chunks(SAVED / "rows.csv", model.reading.for_another_file())
            assert len(Predictor(model)(rows)["label"]) == len(rows)
            Predictor(model, top=2, explain=model.tree is not None and name != "paper.model")(rows)
        except InputError as error:
            refusals += "damaged" in str(error)
    assert refusals > 80


@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_small_file_cannot_claim_much_memory(tmp_path, is_compressed):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**7,)}
    )
    with (
        zipfile.ZipFile(SAVED / "linear.model") as old,
        zipfile.ZipFile(tmp_path / "linear.model", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            large = header.getvalue() + bytes(8 * 10**7 * is_compressed)
            new.writestr(name, *([large] if name == "0.npy" else [old.read(name), zipfile.ZIP_STORED]))
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path / "linear.model")


def test_a_read_only_installation_with_no_home_predicts(tmp_path):
    if subprocess.run(["sh", "-c", "unshare --map-root-user --mount true"], check=False).returncode:
        pytest.skip("a read-only folder needs user namespaces")
    script = 'for folder in "$PACKAGE" "$HOME"; do mount --bind -o ro "$folder" "$folder" || exit; done; exec "$@"'
    predict = [sys.executable, "-m", "hiergen", "predict", SAVED / "linear.model", SAVED / "rows.csv"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PACKAGE": str(Path(hiergen.__file__).parent)}
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *predict]
    output = subprocess.check_output(command, env=environment, text=True)
    assert output == (SAVED / "linear.model.csv").read_text("utf-8")
