import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hiergen
from hiergen.data import TaxonomyFile, read_dataset, read_taxonomy
from hiergen.errors import InputError
from hiergen.options.taxonomy import TaxonomyOptions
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


SKOS = """@prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix : <http://example.org/> .
:1 s:prefLabel "Ä"@de, "A"@en ; s:narrower :2, :3 ; s:definition "The first" .
:2 s:prefLabel "B" . :3 s:prefLabel "w" . :6 a s:Concept ; s:prefLabel "z" .
:4 s:prefLabel "x" ; s:broader :2 . :5 s:prefLabel "ypsilon" ; s:altLabel "y" ; s:broader :2 .
"""
OBO = "format-version: 1.2\n" + "".join(
    f'\n[Term]\nid: T:{number}\nname: {name}\ndef: "About {name}." []\n'
    + (f"is_a: T:{parent} ! up\n" if parent else "")
    for number, (name, parent) in enumerate(zip("ABwxyz", [0, 1, 1, 2, 2, 0], strict=True), 1)
)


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
        "[&R] ((w,(x,y)B b)A_a,z);",
        "Root\tA\tz\nA\tw\tB\nB\tx\ty\n",
        "w,A\nB,A\nx,B\ny,B\nA,all\nz,all\n",
        "w,,A\nx,B,A\ny,B,A\n,,z\n",
        "A--w\nA--B--x\nA--B--y\nz\n",
        "A; w\nA; B; x\nA; B; y\nz\n",
        "7\tk__A; w; c__\n8\tk__A; p__B; x\n9\tk__A; p__B; y\n5\tz; p__; c__\n",
        "# Version 1\n9 - A\n4 - A > w\n7 - A > B, b\n1 - A > B, b > x\n2 - A > B, b > y\n3 - z\n",
        "gid://shop/a-1   : A > w\ngid://shop/a-2-1 : A > B > x\ngid://shop/a-2-2 : A > B > y\ngid://shop/b : z\n",
        "id,path\n4,A > w\n1,A > B > x\n2,A > B > y\n3,z\n",
        "4,A,w,\n1,A,B,x\n2,A,B,y\n3,z,,\n",
        "Nummer;Oberbegriff;Bezeichnung\n1;0;A\n2;1;B\n3;1;w\n4;2;x\n5;2;y\n6;0;z\n",
        "section,hscode,description,parent,level\nI,01,A,TOTAL,2\nI,0101,w,01,4\nI,0102,B,01,4\n"
        "I,010210,x,0102,6\nI,010220,y,0102,6\nI,02,z,TOTAL,2\nTOTAL,TOTAL,All,TOTAL,5\n",
        "Ids\t\t\tTiers\nUnique ID\tParent\tName\tTier 1\n1\t\tA\tA\n"
        "2\t1\tB\tA\n3\t1\tw\tA\n4\t2\tx\tA\n5\t2\ty\tA\n6\t\tz\tz\n",
        "code,title\n1,A\n11,w\n12,B\n121,x\n122,y\n2,z\n",
        "1 A\n1.1 w\n1.2 B b\n1.2.1 x\n1.2.2 y\n2 z\n",
        "Seq. No.,Code,Title\n1,31-33,A\n2,311,w\n3,332,B\n4,3321,x\n5,3322,y\n6,42,z\n",
        "Level,Code,Name\n1,A,A\n2,01,w\n2,02,B\n3,02.1,x\n3,02.2,y\n1,B,z\n",
        "level,title\n1,A\n2,w\n2,B\n3,x\n3,y\n1,z\n",
        "code,title\n11-0000,A\n11-1000,w\n11-2000,B\n11-2010,x\n11-2020,y\n13-0000,z\n",
        "Codes\n\nMajor Group,Minor Group,Detail,\n1-0,,,A\n,1-1,,w\n,1-2,,B\n,,1-21,x\n,,1-22,y\n2-0,,,z\n",
        "Segment,Segment Name,Family,Family Name,Class,Class Name\n7,A,3,w,,\n7,A,4,B,8,x\n7,A,4,B,9,y\n5,z,,,,\n",
        json.dumps(
            [
                {"id": n, "name": a, "parent_id": p}
                for n, (a, p) in enumerate(zip("ABwxyz", [None, 0, 0, 1, 1, None], strict=True))
            ]
        ),
        json.dumps({"1": "A", "11": "w", "12": "B", "121": "x", "122": "y", "2": "z"}),
        "id,name,parent\n1,A,\n2,B,1.0\n3,w,1.0\n4,x,2.0\n5,y,2.0\n6,z,\n",
        "Level 1,Level 2,Level 3\nAll,w\nALL,B,x\nall,b,y\nz\n",
        SKOS,
        OBO,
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
        ("id,name,parent\n1,a,\n2,b,7\n", "'2' has the parent '7', which has no row"),
        ("parent,child\n", "empty"),
        ("parent,child\na,b\nb,c\nc,a\n", "'b' is its own ancestor"),
        (
            "id,name\n" + "".join(f"{number},name {chr(number + 200)}\n" for number in range(1, 300)),
            "shows no hierarchy",
        ),
        ('{"a": ["x",\n]}', "line 2 is not JSON"),
        ("((a,b),c;", "not valid Newick"),
        ("(a,b)),c;", "not valid Newick"),
        ("[" * 10**5, "too deeply"),
    ],
    ids=range(9),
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


def written(notation, tree):
    names = [*tree.classes, *(f"group, {node}" for node in tree.inner_nodes)]
    return WRITERS[notation](tree, names, [""] * len(names))


@pytest.mark.parametrize("notation", READABLE)
@settings(max_examples=80, deadline=None, derandomize=True)
@given(trees())
def test_what_is_written_reads_back(notation, tree):
    assert tree_of(taxonomy_reading.parse(written(notation, tree)), tree.classes) == tree


@pytest.mark.parametrize("notation", ["table", "newick", "notation"])
def test_a_tree_as_deep_as_it_has_classes(notation):
    tree = Hierarchy.parse("(" * 1499 + "0 " + ") ".join(map(str, range(1, 1500))) + ")")
    assert tree_of(taxonomy_reading.parse(written(notation, tree)), tree.classes) == tree


def test_names_stay_text():
    tree = Hierarchy.flat(["=1+1", 'x"]; y', "-1"])
    assert written("table", tree).splitlines()[1::2] == [",'=1+1", ",-1"]
    assert '1 [label="x\\"]; y"];' in written("dot", tree)


@pytest.mark.parametrize("notation", READABLE)
@given(
    trees(),
    st.sampled_from(["{}", "0{}.1", "http://example.org/{}", "code_{}"]),
    st.lists(st.sampled_from(AWKWARD), min_size=20),
)
def test_codes_read_back_with_their_titles(notation, tree, form, titles):
    tree = Hierarchy(tree.parents, tuple(form.format(leaf) for leaf in range(len(tree.classes))))
    names = [*tree.classes, *(f"group, {node}" for node in tree.inner_nodes)]
    titles = [f"{title} z" for title in titles[: len(tree.classes)]] + [""] * len(tree.inner_nodes)
    read = taxonomy_reading.parse(WRITERS[notation](tree, names, titles))
    assert tree_of(read, tree.classes) == tree
    assert (
        notation == "notation" or [read.titles[read.find(name)] for name in tree.classes] == titles[: len(tree.classes)]
    )


@given(
    st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=4), min_size=8), st.sampled_from(["", "."]), st.randoms()
)
def test_a_code_is_under_its_prefix_in_any_order(paths, mark, random):
    paths = sorted({tuple(path[: end + 1]) for path in [[1, 1], [1, 2], *paths] for end in range(len(path))})
    random.shuffle(paths)
    code = lambda path: mark.join(map(str, path))  # noqa: E731
    read = taxonomy_reading.parse("code;title\n" + "".join(f"{code(path)};about {path}\n" for path in paths))
    assert {own.name: own.parents for own in map(read.category, range(len(read.names)))} == {
        code(path): (code(path[:-1]),) * (len(path) > 1) for path in paths
    }


def test_the_tenth_section_is_not_under_the_first():
    read = taxonomy_reading.parse(
        "".join(f"{a},top\n" + "".join(f"{a}.{b},part\n" for b in range(1, 13)) for a in range(1, 13))
    )
    assert (read.shape["roots"], read.shape["depth"]) == (12, 2)


@pytest.mark.parametrize(
    "labels", [["111", "112", "21"], ["Apple", "pear", "FISH"], ["plants/fruit/apple", "112 - pear", "fish"]]
)
def test_labels_are_ids_titles_or_paths(write, labels):
    codes = (
        "code,title,description\n1,plants,\n11,fruit,Sweet\n111,apple,\n112,pear,\n113,plum,\n2,animals,\n21,fish,\n"
    )
    rows = read_dataset(
        write("t.csv", "text,label\n" + "".join(f"hi,{own}\n" for own in labels)),
        None,
        TaxonomyFile(write("codes", codes)),
    )
    taxonomy = rows.taxonomy
    assert taxonomy.hierarchy(labels).parents == (3, 3, 4, 4, -1)
    assert [taxonomy.titles[node] for node in taxonomy.path(taxonomy.node(labels[0]))] == ["plants", "fruit", "apple"]
    assert ("plum" in taxonomy.titles, taxonomy.descriptions) == (True, {1: "Sweet"})
    assert taxonomy.title_of(labels[0]) == ("apple" if labels[0] == "111" else "")


def test_two_readings_need_the_labels_or_an_option(write):
    path = write("both.csv", "old code,new code,title\n1,7,A\n11,71,w\n12,72,x\n2,73,y\n21,8,z\n22,81,v\n3,74,u\n")
    with pytest.raises(InputError, match=r"may be read as codes .* or as codes .*--taxonomy-id"):
        read_taxonomy(path)
    assert hiergen.read_taxonomy(path, id="new code").shape["roots"] == 2
    assert (
        read_dataset(write("t.csv", "text,label\nhi,11\nho,21\n"), None, TaxonomyFile(path)).taxonomy.shape["roots"]
        == 3
    )


def test_options_say_what_the_file_does_not(write):
    path = write("tree.csv", "a,b,c\nx,A,ex\ny,A,why\n")
    options = TaxonomyOptions(taxonomy_id="a", taxonomy_parent="b", taxonomy_title="c")
    assert TaxonomyFile(path, options=options).read().titles == ("A", "ex", "why")
    assert hiergen.read_taxonomy(write("flat.csv", "id,name\n5,x\n9,y\n"), format="list").titles == ("x", "y")
    with pytest.raises(InputError, match="there is no column 'd'"):
        hiergen.read_taxonomy(path, parent="d")


def test_one_title_under_two_parents_is_what_the_labels_make_it(write):
    file = TaxonomyFile(write("tree.csv", "parent,child\na,other\na,x\nb,other\nb,y\n"))
    one, two = (
        read_dataset(write("t.csv", f"text,label\nhi,{labels}\n"), None, file).taxonomy
        for labels in ("other", "a/other\nho,b/other")
    )
    assert (one.shape["several_parents"], two.shape["several_parents"], two.titles.count("other")) == (1, 0, 2)
