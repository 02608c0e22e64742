import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergen.data import read_taxonomy
from hiergen.errors import InputError
from hiergen.tree.formats import taxonomy_reading
from hiergen.tree.formats.taxonomy_writing import WRITERS
from hiergen.tree.hierarchy import Hierarchy

READABLE = [name for name in WRITERS if name != "dot"]
AWKWARD = [
    "007",
    "NA",
    "1",
    "a b",
    "(x)",
    "[y]",
    'say "hi"',
    "it's",
    "café",
    "=1+1",
    "a,b;c",
    "a/b",
    "a/c",
    "p > q",
    "# 1",
    "parent",
]


def tree_of(taxonomy, classes):
    return taxonomy.spelled_like({taxonomy.find(name): name for name in classes}).hierarchy(classes)


@pytest.mark.parametrize(
    "text",
    [
        "parent,child\nA,w\nA,B\nB,x\nB,y\n,z\n",
        "\ufeffOur topics;\r\n\r\n Child ;PARENT\r\nw;A\r\nx;B\r\nB;A\r\ny;B\r\nz;\r\n",
        "id,name,parent_id\n1,A,\n2,B,1\n3,w,1\n4,x,2\n5,y,2\n6,z,\n",
        "root A\nA w\nA B\nB x\nB y\nroot z\n",
        "é > w\ne\u0301 > B b > x\né > B\xa0b > y\nz\n",
        "A w\nA B x\nA B y\nz\n",
        "A/w\nA/B/x\nA/B/y\nonly/child/z\nempty/branch\n",
        "# version 2\nA > w\nA > B > x\nA > B > y\nz\n",
        "A,w\nA,B,x\nA,B,y\nz\n",
        "Level 2,Level 1,Level 3,Notes\nw,A,,new\nB,A,x,\n,,y,\n,z,,\n",
        "A\n  w\n  B\n    x\n    y\nz\n",
        '{"A": {"w": {}, "B": ["x", "y"]}, "z": null}',
        '{"root": ["A", "z"], "A": ["w", "B"], "B": ["x", "y"]}',
        '{"w": "A", "B": "A", "x": "B", "y": "B", "z": null}',
        '[["A", "w"], ["A", "B", "x"], ["A", "B", "y"], ["z"]]',
        json.dumps([{"name": "A", "children": ["w", {"name": "B", "children": [{"name": "x"}, "y"]}]}, "z"]),
        "((w:0.1,('x',y)95:0.2[note])95,\n z);",
        "z (w (y x))\n",
    ],
)
def test_every_notation_gives_the_same_tree(write, text):
    assert str(tree_of(read_taxonomy(write("tree.txt", text)), "wxyz")) == "(w (x y)) z"


def test_a_workbook(tmp_path):
    pd.DataFrame({"parent": ["A", "A", "B"], "child": [1, 2, 3]}).to_excel(tmp_path / "tree.xlsx", index=False)
    assert str(tree_of(read_taxonomy(tmp_path / "tree.xlsx"), "123")) == "(1 2) 3"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("parent,child\n", "empty"),
        ("parent,child\na,b\nb,c\nc,a\n", "'b' is its own ancestor"),
        ("parent,child\na,x\nb,x\n", "'x' has two parents, 'a' and 'b'"),
        ('{"a": ["x",\n]}', "line 2 is not JSON"),
        ("((a,b),c;", "leaves a bracket open"),
        ("(a,b)),c;", "never opened"),
        ("[" * 10**5, "too deeply"),
    ],
    ids=range(8),
)
def test_a_bad_taxonomy_names_its_cause(write, text, message):
    with pytest.raises(InputError, match=f"tree.txt: .*{message}"):
        read_taxonomy(write("tree.txt", text))


@st.composite
def trees(draw):
    classes = sorted(draw(st.sets(st.sampled_from(AWKWARD), min_size=2)))
    leaves = [len(classes) + draw(st.integers(0, 3)) for _ in classes]
    inner = [len(classes) + draw(st.integers(0, node - 1)) for node in range(1, 4)]
    return Hierarchy.from_parents([*leaves, -1, *inner], classes)


def named(tree):
    return [*tree.classes, *(f"group, {node}" for node in tree.inner_nodes)]


@pytest.mark.parametrize("notation", READABLE)
@settings(max_examples=80, deadline=None, derandomize=True)
@given(trees())
def test_what_is_written_reads_back(notation, tree):
    assert tree_of(taxonomy_reading.parse(WRITERS[notation](tree, named(tree))), tree.classes) == tree


@pytest.mark.parametrize("notation", ["table", "newick", "notation"])
def test_a_tree_as_deep_as_it_has_classes(notation):
    tree = Hierarchy.parse("(" * 1499 + "0 " + ") ".join(map(str, range(1, 1500))) + ")")
    assert tree_of(taxonomy_reading.parse(WRITERS[notation](tree, named(tree))), tree.classes) == tree


def test_names_stay_text():
    tree = Hierarchy.flat(["=1+1", 'x"]; y', "-1"])
    assert WRITERS["table"](tree, named(tree)).splitlines()[1::2] == [",'=1+1", ",-1"]
    assert '1 [label="x\\"]; y"];' in WRITERS["dot"](tree, named(tree))
