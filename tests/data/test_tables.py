import bz2
import gzip
import json
import lzma
import os
import zipfile

import numpy as np
import pandas as pd
import pytest

from hiergen.data import ReadOptions, read_chunks, read_dataset, read_like
from hiergen.errors import InputError
from hiergen.features import fit_view

CLEAN = 'text,price,label\n"red, ripe apple",1.5,fruit\nlong leek,1200.25,veg\nsour lemon,-3,fruit\n'
FRAME = pd.DataFrame(
    {
        "text": ["red, ripe apple", "long leek", "sour lemon"],
        "price": [1.5, 1200.25, -3],
        "label": ["fruit", "veg", "fruit"],
    }
)


def content(path, **options):
    dataset = read_dataset(path, ReadOptions(**options))
    return fit_view(dataset, "raw").transform(dataset).toarray().tolist(), dataset.labels


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.rstrip(),
        "Stock, March\n\n" + CLEAN,
        "Stock,,\n,,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN + "text,price,label\n",
        CLEAN.replace("text,price,label", " Text , PRICE,Label "),
        CLEAN.replace("1200.25", '"$1,200.25"').replace("-3", "(3)"),
        "text;price;label\nred, ripe apple;1,5;fruit\nlong leek;1.200,25;veg\nsour lemon;-3;fruit\n",
        "text\tprice\tlabel\nred, ripe apple\t1.5\tfruit\nlong leek\t1200.25\tveg\nsour lemon\t-3\tfruit \n",
        'label,price,text\nfruit,1.5,"red,\nripe apple"\nveg,1200.25,long leek\nfruit,-3,sour lemon\n',
        FRAME.to_csv(),
    ],
)
def test_csv_as_people_save_it(write, saved):
    assert content(write("saved.csv", saved)) == content(write("clean.csv", CLEAN))


def save_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", CLEAN)


def save_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["stock"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)


SAVERS = {
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "t.CSV.bz2": lambda path: path.write_bytes(bz2.compress(CLEAN.encode())),
    "t.csv.xz": lambda path: path.write_bytes(lzma.compress(CLEAN.encode())),
    "t.zip": save_zip,
    "t.txt": lambda path: path.write_text(CLEAN),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "t.parquet": lambda path: FRAME.astype({"label": "category"}).set_axis([7, 3, 5]).to_parquet(path),
    "t.xlsx": save_workbook,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_table_format_reads_alike(write, tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert content(tmp_path / name) == content(write("clean.csv", CLEAN))


@pytest.mark.parametrize("name", [name for name in SAVERS if name != "t.txt"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-25])
    with pytest.raises(InputError, match=name):
        read_dataset(path)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "has no rows"),
        ("text,label\n", "has no rows"),
        ("label\na\n", "nothing to learn from"),
        ("text,kind\nx,a\n", "no column 'label'; name one of 'text', 'kind' with --label"),
        ('text,label\n"two\nlines",a\nx,y,b\n', "line 4: has 3 fields, but the header has 2"),
        ("text,label\nxx,a\nyy,\n", "line 3: the row has no label"),
        ('label,text\na,"never closed\nb,fine\n', "line 2: a quoted field .* --no-quotes"),
        ("x,label\n1,a\ninf,b\n2,a\n", "line 3: 'inf' is not a finite number"),
        ("x,label\n" + "".join(f"{n}.5,a\n" for n in range(30)) + "1.2.3,b\n", "line 32: '1.2.3' is not"),
        ("x;label\n1,234;a\n2,500;b\n", "'1,234', the comma may mark .* --decimal"),
        ("x,x ,label\n1,2,a\n", "two columns are named 'x'"),
        ("text,label\ncafé,a\n".encode("cp1252"), "not utf-8 text.*--encoding"),
        ("text,label\ncafé,a\n".encode("utf-16"), "not utf-8 text.*--encoding"),
    ],
)
def test_a_bad_table_names_its_cause(write, saved, message):
    with pytest.raises(InputError, match=message):
        content(write("bad.csv", saved))


def test_options_settle_what_the_file_cannot(write):
    path = write("t.csv", 'Notiz;x;Art\n"Zoll;1,234;Käse\n'.encode("cp1252"))
    values, labels = content(path, label=("art",), text=("notiz",), encoding="cp1252", decimal=",", quotes=False)
    assert (values, labels) == ([[1, 1.234]], [("Käse",)])


def test_columns_may_differ_only_in_case(write):
    dataset = read_dataset(write("t.csv", "x,X,label\n1,2,a\n"))
    assert fit_view(dataset, "raw").transform(dataset).tolist() == [[1, 2]]


def test_a_pipe_is_not_read_in_part(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a stream"):
        read_dataset(tmp_path / "pipe")


def test_missing_numbers_take_the_training_median(write):
    train = read_dataset(write("train.csv", "x,label\n1,a\n,b\nNA,a\n2,b\n9,a\n"))
    test = read_like(write("test.csv", "x,label\n?,a\n100,b\n"), train.options, None)
    assert fit_view(train, "raw").transform(test).tolist() == [[2], [100]]


def test_later_files_match_columns_by_name(write):
    train = read_dataset(write("train.csv", "a,b,code,label\n1,2,007,x\n3,4,abc,y\n"))
    features = fit_view(train, "raw")
    (chunk,) = read_chunks(write("new.csv", "Export of new rows\nCODE;extra;b;A\n007;0;2;1\n"), train.options)
    assert features.transform(chunk).toarray().tolist() == [[1, 2, 1, 0]]
    with pytest.raises(InputError, match="has no column 'b'"):
        features.transform(*read_chunks(write("few.csv", "a,code\n1,2\n"), train.options))


def test_a_doubtful_number_is_read_as_in_training(write):
    train = read_dataset(write("train.csv", "x;label\n0,5;a\n1.200;b\n"))
    features = fit_view(train, "raw")
    for cell, value in (("1.300", 1300), ("1,300", 1.3), ("2.5", 2.5)):
        assert features.transform(*read_chunks(write("new.csv", f"x;y\n{cell};\n"), train.options)) == value


def test_json_rows_may_leave_a_key_out(write):
    train = read_dataset(write("train.jsonl", '{"x": 1, "y": 4, "label": "a"}\n{"x": 2, "label": "b"}'))
    features = fit_view(train, "raw")
    chunks = read_chunks(write("new.jsonl", '{"x": 7}\n' * 5000 + '{"y": 1}'), train.options)
    assert np.vstack(list(map(features.transform, chunks)))[-2:].tolist() == [[7, 4], [1.5, 1]]
    with pytest.raises(InputError, match="has no column 'y'"):
        features.transform(*read_chunks(write("new.jsonl", '{"x": 7}'), train.options))
    with pytest.raises(InputError, match="has no column 'x'"):
        features.transform(*read_chunks(write("new.jsonl", '{"z": 7}'), train.options))


def test_lines_are_counted_through_plain_and_quoted_blocks(write):
    rows = [f"{n}.5,a\n" for n in range(9000)]
    rows[5000], rows[8000] = '1,"two\nlines"\n', "oops,b\n"
    with pytest.raises(InputError, match="line 8004: 'oops'"):
        content(write("t.csv", "Title\nx,label\n" + "".join(rows)))


def test_chunks_keep_every_row_in_order(write):
    path = write("new.csv", "text\n" + "".join(f"row {n}\n" for n in range(9000)) + '""\n')
    chunks = list(read_chunks(path))
    assert len(chunks) > 1
    cells = [cell for chunk in chunks for cell in chunk.column("text").to_pylist()]
    assert cells == [*(f"row {n}" for n in range(9000)), ""]


def test_vectors_in_a_column_are_numbers(write, tmp_path):
    rows = [{"embedding": [0.5, 1.5], "label": "a"}, {"embedding": [2.5, -1], "label": "b"}]
    pd.DataFrame(rows).to_parquet(tmp_path / "t.parquet")
    for path in (write("t.jsonl", "\n".join(map(json.dumps, rows))), tmp_path / "t.parquet"):
        dataset = read_dataset(path)
        assert fit_view(dataset, "raw").transform(dataset).tolist() == [[0.5, 1.5], [2.5, -1]]


def test_a_level_may_have_exceptions_but_a_rare_flag_is_no_level(write):
    rows = [f"p{n % 20 // 5},{int(n < 4)},{'other' if n % 5 == 0 else n % 20}\n" for n in range(100)]
    features = fit_view(read_dataset(write("t.csv", "category,level,label\n" + "".join(rows))), "raw")
    assert features.roles == {"category": "left out, as another level of the label", "level": "numbers"}


def test_each_column_gets_its_role(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(6, size=200)
    words = np.array(["late", "parcel", "refund", "password", "broken", "screen", "invoice"])
    columns = {
        "message": ("text", [" ".join(random.choice(words, 6)) for _ in labels]),
        "log": ("text", [" ".join(f"e{code}" for code in random.integers(50, size=5)) for _ in labels]),
        "amount": ("numbers", random.normal(size=200)),
        "views": ("numbers", random.choice(10**6, 200, replace=False)),
        "channel": ("categories", random.choice(["web form", "phone"], 200)),
        "urgent": ("categories", np.where(labels < 2, "yes", "no")),
        "opened": ("dates", [f"2024-03-{day:02} 10:00" for day in random.integers(1, 29, 200)]),
        "serial": ("left out, as row ids", random.permutation(200) + 5000),
        "TicketID": ("left out, as row ids", random.choice(10**9, 200)),
        "reference": ("left out, as row ids", [f"T-{number:x}9" for number in random.choice(10**9, 200)]),
        "domain": ("left out, as another level of the label", [f"team {label // 2}" for label in labels]),
        "sublabel": (
            "left out, as another level of the label",
            [f"{label}{random.choice(words[:2])}" for label in labels],
        ),
        "label_code": ("left out, as another level of the label", labels),
        "blank": ("left out, as empty", [None] * 200),
    }
    table = pd.DataFrame({name: cells for name, (_, cells) in columns.items()})
    table.assign(label=[f"c{label}" for label in labels]).to_csv(tmp_path / "t.csv", index=False)
    features = fit_view(read_dataset(tmp_path / "t.csv"), "words")
    assert features.roles == {name: role for name, (role, _) in columns.items()}
    assert "left out, as row ids: serial, TicketID, reference" in features.describe()
    assert features.width == len(words) + 50 + 2 + 2 + 2 + 20
    told = read_dataset(tmp_path / "t.csv", ReadOptions(categorical=("domain",), ignore=("amount",)))
    assert fit_view(told, "words").roles.items() >= {"domain": "categories", "amount": "ignored"}.items()
