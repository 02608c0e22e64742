"""Whatever happens to a file, it is read or refused in one line."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.data import read_dataset, read_taxonomy
from hiergen.errors import InputError
from hiergen.features import fit_view, recipes

DATA = {
    "t.csv": 'text,x,kind,label\n"red, apple",1.5,p,a/x\nleek,2,q,a/y@b\n',
    "t.svm": "1 3:1 2:5\n2,3 qid:1 0:2 # note\n",
    "t.jsonl": '{"text": "red", "v": [1, 2], "label": ["a", "x"]}\n{"v": [3, 4], "label": 1}\n',
    "t.arff": "@relation r\n@attribute x real\n@attribute c hierarchical a,a/x\n@data\n1,a\n{0 2, 1 a/x}\n",
}
TAXONOMIES = [
    "parent,child\na,x\n,a\n",
    "a > x\nb\n",
    '{"a": ["x", {"name": "y"}]}',
    "((x,'y')a,z);",
    "(x y) z",
    "a\n  x\n  y\n",
]
PIECES = st.sampled_from([*"\n\t ,;:/@#>()[]{}\"'\\?0\0é", "", "1e999", "null", "\\ud800"])


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(PIECES) + text[start + draw(st.sampled_from([0, 1, 3, 12])) :]
    return text


@pytest.mark.parametrize("name", DATA)
@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.data())
def test_damaged_data(tmp_path_factory, name, data):
    (path := tmp_path_factory.getbasetemp() / name).write_text(data.draw(damaged(DATA[name])), "utf-8")
    try:
        rows = read_dataset(path)
        assert fit_view(rows, recipes(rows)[0]).transform(rows).shape[0] == len(rows.labels)
    except InputError as error:
        assert "\n" not in str(error)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(TAXONOMIES).flatmap(damaged))
def test_damaged_taxonomies(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "tree.txt").write_text(text, "utf-8")
    with suppress(InputError):
        assert all(parent < node for node, parent in enumerate(read_taxonomy(path).parents))
