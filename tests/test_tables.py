"""Coverage matrices, histories and metrics, as people save them."""

import csv
import gzip
import io
import zipfile
from contextlib import suppress
from datetime import datetime
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy import nan
from numpy.testing import assert_equal

from maest.core.errors import UsageError
from maest.records import matrices, tables
from maest.records.histories import read_history_file
from maest.records.matrices import read_matrix
from maest.records.metrics import read_metrics

BITS = [[1, 0, 1], [0, 0, 0], [0, 1, 1]]
NAMES = ["a", "b", "c"]
HISTORY = "build,test,duration,failed\n"


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("tables"), count()

    def save(content):
        path = folder / f"{next(numbers)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def npz(**contents):
    np.savez_compressed(file := io.BytesIO(), **contents)
    return file.getvalue()


def unpacked(matrix):
    return np.unpackbits(matrix.covered, axis=1, count=matrix.elements, bitorder="little").tolist()


def refusal(read, path):
    with pytest.raises(UsageError) as caught:
        read(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def history_of(ids):
    return HISTORY + "".join(f'"{build}",t,1,0\n' for build in ids)


@st.composite
def saved(draw, header, rows):
    """The table in one of the many ways to save it."""

    def maybe():
        return draw(st.booleans())

    separator = draw(st.sampled_from(",;\t|"))
    header = [draw(st.sampled_from([str, str.upper, str.title]))(cell) for cell in header]
    rows = [header, *rows]
    for extra in [], [""] * len(header), header:
        if maybe():
            rows.insert(draw(st.integers(1, len(rows))), extra)
    if maybe():
        rows = [[*row, "", ""] for row in rows]
    if maybe():
        rows = [[f" {cell} " for cell in row] for row in rows]
    if maybe():
        rows = [["Nightly report"], [], *rows]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if maybe() else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    content = (f"sep={separator}\n" if maybe() else "") + text.getvalue()
    content = content.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    data = content.encode("utf-8-sig" if maybe() else "utf-8")
    return gzip.compress(data) if maybe() else data


test_names = st.text('tuv07é,;|"[] ', min_size=1, max_size=6).map(lambda text: f"t{text}.")
some_bits = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=19))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,0,1\n0,0,0\n0,1,1", None),
        ("1,0,1,\n\n0,0,0,\n,,,\n0,1,1,\n", None),
        ("Coverage,,\n1,0,1\n0,0,0\n0,1,1", None),
        ("12 0  3\n0 0 0\n 0 10 11\n", None),
        ("1.0e+00 0.0e+00 1.0e+00\n0.0e+00 0.0e+00 0.0e+00\n0.0e+00 1.0e+00 1.0e+00", None),
        ("1,0;0,0;2,5\n0,0;0,0;0,0\n0,0;1,0;1,0", None),
        ("x,y,z\n1,0,1\n0,0,0\n0,1,1", None),
        ("1,2,3\n1,0,1\n0,0,0\n0,1,1", None),
        ("0,1,2\n1,0,1\n0,0,0\n0,1,1", None),
        ("X.X\n...\n.XX\n", None),
        ("101\n000\n011\n", None),
        ("Table 1\na X.X\nb ...\nc .xx\n", NAMES),
        ("a,1,0,1\nb,0,0,0\nc,0,1,1", NAMES),
        ("a 1 0 1\nb 0 0 0\nc 0 1 1", NAMES),
        ("a,X,,X\nb,,,\nc,,x,x", NAMES),
        ("test\tp\tq\tr\na\tX\t\tX\nb\nc\t\tX\tX", NAMES),
        (",0,1,2\na,True,False,True\nb,False,False,False\nc,False,True,True", NAMES),
        (",test,p,q,r\n0,a,1,0,1\n1,b,0,0,0\n2,c,0,1,1", NAMES),
        ('"p" "q" "r"\n"a" 1 0 1\n"b" 0 0 0\n"c" 0 1 1', NAMES),
        ("p,q,r,Test\n1,0,1,a\n0,0,0,b\n0,1,1,c", NAMES),
        ("test,p,q,r,Notes\na,1,0,1,slow\nb,0,0,0,\nc,0,1,1,", NAMES),
        ('test,p,q,r\na,"1,200",,7\nb,,,\nc,,yes,2', NAMES),
        ("|test|p|q|r|\n|---|---|---|---|\n|a|1|0|1|\n|b|0|0|0|\n|c|0|1|1|", NAMES),
        ("Test ID,10,20,35\n007,1,0,1\n7,0,0,0\n1,0,1,1", ["007", "7", "1"]),
        ("test,line\na,p\nb,\nc,q\na,r\nc,r\nc,r", NAMES),
    ],
)
def test_forms_of_a_matrix(save, text, names):
    matrix = read_matrix(save(text))
    assert (unpacked(matrix), matrix.names) == (BITS, names)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("test,p,q\n", "no rows"),
        ("1,O\n0,1\n1,1", "line 1: 'O' in column 2"),
        ("a,1,O,1\nb,0,1,1", "line 1: 'O' in column 3"),
        ("a,yes,yse\nb,no,yes", "line 1: 'yse'"),
        ("a,NA,NA\nb,0,1", "line 1: 'NA'"),
        ("a,,O,\nb,X,,X", "line 1"),
        ("1,0,1\n0,-1,0", "line 2: '-1'"),
        ("1,0,1\n0,1\n1,1,1", "line 2: '0,1' has 2 cells, not 3"),
        ("1,0,1\n0,1,1,1\n1,1,1", "line 2: '0,1,1,1' has 4 cells"),
        ("X.O.\nX..X\n..XX", "line 1"),
        ("X..X\n..X\n..XX", "line 2: 3 marks"),
        ("a,1,0\nb,0,1\na,1,1", "line 3: 'a' is on line 1 too"),
        ("1,1,0\n2,0,1\n3,1,1", "may be names or hit counts"),
        ("10,20,35\n1,0,1\n0,1,1", "may be a header or hit counts"),
        ("1,2,3\n1,0,1\n1,2,3\n0,1,1", "may be a header or hit counts"),
        ("Coverage,,\na,X,\nb,,X", "may be a title or a test"),
        ("test,1,2,3\na,1,0,1\ntest,3,2,1\nb,1,1,0", "line 3: this header differs"),
        ("line,t1,t2\n10,1,0\n11,0,1", "transpose"),
        ("test,p,q,Total\na,1,1,2\nb,0,1,1", "'Total' is not an element"),
        ("test,p,q\na,1,1\nb,0,1\nTotal,1,2", "line 4: a total"),
        ("test,line\na,1\nb,0", "may name an element"),
    ],
)
def test_a_doubtful_matrix_is_refused(save, text, cause):
    assert cause in refusal(read_matrix, save(text))


@settings(max_examples=60)
@given(st.data(), some_bits, st.sampled_from(["0 1", "0 120", "FALSE TRUE", " X", "0.0 1.0"]))
def test_any_saved_matrix_reads_back(save, data, bits, marks):
    names = data.draw(st.lists(test_names, min_size=len(bits), max_size=len(bits), unique=True))
    stem = data.draw(st.sampled_from(["", "e"]))
    header = ["test", *(f"{stem}{at + 1}" for at in range(bits.shape[1]))]
    cells = np.array(marks.split(" "))[bits.astype(int)].tolist()
    rows = [[name, *row] for name, row in zip(names, cells, strict=True)]
    matrix = read_matrix(save(data.draw(saved(header, rows))))
    assert (unpacked(matrix), matrix.names) == (bits.tolist(), names)


@settings(max_examples=60)
@given(some_bits, st.sampled_from(",;\t| "), st.booleans())
def test_no_row_of_a_bare_matrix_is_taken_for_a_header(save, bits, separator, is_named):
    rows = [[f"t{at}"] * is_named + [str(int(bit)) for bit in row] for at, row in enumerate(bits)]
    assert unpacked(read_matrix(save("\n".join(map(separator.join, rows))))) == bits.tolist()


@settings(max_examples=30)
@given(some_bits, st.sampled_from(["?", "u1", ">i4", "f8"]), st.sampled_from("CF"))
def test_any_array_reads_back(save, bits, dtype, order):
    array = np.array(bits * 3, dtype, order=order)
    np.save(file := io.BytesIO(), array)
    for content in file.getvalue(), npz(m=array), npz(faults=~bits, coverage=array):
        assert unpacked(read_matrix(save(content))) == bits.tolist()


@pytest.mark.parametrize("order", "CF")
def test_an_array_of_many_slices(save, order):
    bits = np.random.default_rng(0).random((701, 403)) < 0.1
    matrix = read_matrix(save(npz(m=np.array(bits, float, order=order))))
    assert_equal(matrix.covered, np.packbits(bits, axis=1, bitorder="little"))


@pytest.mark.parametrize(
    "parts",
    [
        {"format": b"csr", "indptr": [0, 2, 3, 5], "indices": [0, 2, 1, 1, 2]},
        {"format": b"csc", "indptr": [0, 1, 3, 5], "indices": [0, 2, 1, 0, 2]},
        {"format": b"coo", "row": [0, 0, 1, 2, 2], "col": [0, 2, 1, 1, 2]},
    ],
)
def test_sparse_arrays(save, parts):
    matrix = read_matrix(save(npz(**parts, shape=[3, 3], data=[1, 4, 0, 1, 1], tests=NAMES)))
    assert (unpacked(matrix), matrix.names) == (BITS, NAMES)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"a": BITS, "b": BITS}, "under the name 'coverage'"),
        ({"coverage": [1, 0]}, "2-D"),
        ({"coverage": [[nan, 1]]}, "NaN"),
        ({"coverage": np.zeros((0, 3))}, "no tests"),
        ({"coverage": np.array(BITS, object)}, "object values"),
        ({"coverage": BITS, "tests": np.array(NAMES, object)}, "dtype=str"),
        ({"coverage": BITS, "tests": ["a"]}, "1 name for 3 rows"),
        ({"coverage": BITS, "names": ["a", "b", "a"]}, "rows 1 and 3"),
        ({"format": "coo", "shape": [1, 3], "data": [1], "row": [0], "col": [5]}, "outside"),
    ],
)
def test_bad_arrays_are_refused(save, contents, cause):
    assert cause in refusal(read_matrix, save(npz(**contents)))


def test_an_array_is_refused_by_the_size_that_it_states(save):
    header = {"descr": "|b1", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, archive.open("m.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(entry, header)
    assert "limit of 2,000,000,000 cells" in refusal(read_matrix, save(file.getvalue()))


@pytest.mark.parametrize("read", [read_matrix, read_history_file, read_metrics])
def test_files_that_are_not_tables(save, tmp_path, monkeypatch, read):
    assert "cannot read" in refusal(read, tmp_path / "absent")
    assert "cannot read" in refusal(read, tmp_path)
    for encoding in "utf-16", "utf-16-le", "cp1252":
        assert "UTF-8" in refusal(read, save("test,café\n".encode(encoding)))
    assert "cut short" in refusal(read, save(gzip.compress(HISTORY.encode())[:-9]))
    monkeypatch.setattr(tables, "MOST_LINES", 100)
    assert "limit of 100 lines" in refusal(read, save(gzip.compress(b"\n" * 101)))
    monkeypatch.setattr(tables, "LARGEST_TABLE", 1000)
    monkeypatch.setattr(matrices, "LARGEST_TEXT", 1000)
    for bomb in gzip.compress(b"0" * 2000), gzip.compress(b"0" * 600) * 2:
        assert "MB of text" in refusal(read, save(bomb))


@settings(max_examples=150)
@given(
    st.sampled_from(["", HISTORY, "release,module,loc,bugs\n", "test,line\n", "test,1,2\n"]),
    st.lists(st.sampled_from([*',,,,\n\n;\t "#.-X0112²', "test", "1/2/24", "1e999", "next"])),
)
def test_any_text_is_read_or_refused(save, header, pieces):
    path = save(header + "".join(pieces))
    for read in read_matrix, read_history_file, read_metrics:
        with suppress(UsageError):
            read(path)


@settings(max_examples=50)
@given(st.data())
def test_any_saved_history_reads_back(save, data):
    run = st.tuples(st.integers(1, 12), test_names, st.integers(0, 10**6), st.booleans())
    runs = data.draw(st.lists(run, min_size=1, max_size=8))
    words = data.draw(st.sampled_from(["0 1", "FALSE TRUE", "no yes", "0.0 1.0", "passed Failed"]))
    point = data.draw(st.sampled_from(".,"))
    columns = data.draw(st.permutations(range(5)))
    rows = [
        [build, test, f"{time / 100:.2f}".replace(".", point), words.split()[failed], "ci"]
        for build, test, time, failed in runs
    ]
    header = ["build", "test", "duration", "failed", "machine"]
    header, *rows = ([row[at] for at in columns] for row in [header, *rows])
    found = [
        (build.id, *row)
        for build in read_history_file(save(data.draw(saved(header, rows))))
        for row in zip(build.tests, build.seconds, build.failed, strict=True)
    ]
    assert found == [(b, t, s / 100, f) for b, t, s, f in sorted(runs, key=lambda run: run[0])]


def test_a_history_with_changes_and_a_coming_build(save):
    text = (
        "Build ID,TestName,Status,Changed files\n2,007,,\n1,007,ERROR,b|a\n1,7,skipped,a|c\n1,7,ok"
    )
    assert_equal(
        [build[:5] for build in read_history_file(save(text))],
        [
            (1, ["007", "7", "7"], np.full(3, nan), np.array([1, nan, 0]), ("a", "b", "c")),
            (2, ["007"], np.array([nan]), np.array([nan]), ()),
        ],
    )


def test_a_name_in_another_case_is_the_same_test_unless_a_build_has_both(save):
    rows = "1,LOGIN,1\n1,x[a],0\n1,x[A],0\n2,login,0\n2,x[a],0"
    first, second = read_history_file(save(f"build,test,failed\n{rows}"))
    assert (first.tests, first.spellings) == (["login", "x[a]", "x[A]"], {"login": "LOGIN"})
    assert (second.tests, second.spellings) == (["login", "x[a]"], {})


def test_a_name_in_another_case_is_the_same_module(save):
    releases = read_metrics(save("release,module,loc,bugs\n1,App.py,5,1\n2,app.py,6,"))
    assert [release.modules for release in releases] == [["app.py"], ["app.py"]]


def test_a_column_of_passes_is_inverted(save):
    [build] = read_history_file(save("build,test,passed\n1,a,1\n1,b,no\n1,c,failed"))
    assert build.failed.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("title", "cells", "seconds"),
    [
        ("duration", ["1,234.5", "1,234", "NA"], [1234.5, 1234, nan]),
        ("duration", ["1.234,5", "1,234", "1 000"], [1234.5, 1.234, 1000]),
        ("duration", ["1.234"], [1.234]),
        ("Time (ms)", ["1500", "2 s"], [1.5, 2]),
        ("elapsed", ["250ms", "1:01:01.5", "2 min"], [0.25, 3661.5, 120]),
    ],
)
def test_durations(save, title, cells, seconds):
    text = f"build,test,failed,{title}\n" + "".join(f'1,a,0,"{cell}"\n' for cell in cells)
    assert_equal(read_history_file(save(text))[0].seconds, seconds)


@pytest.mark.parametrize(
    "ids",
    [
        [9, 10, 2**60, 2**60 + 1],
        ["build-9", "Build 10", "build-100"],
        ["b000009", "b000010"],
        ["9", "10", "next"],
        ["31/12/2023", "02/01/2024", "01/02/2024"],
        ["12/31/23", "1/2/24", "2/1/24"],
        ["02.01.2024", "01.02.2024"],
        ["01/02/2024", "01/03/2024"],
        ["Dec 31st, 2023", "2024-01-02", "3-Jan-24", "Thu, 4 January 2024"],
        ["2024-01-01 12:30 AM", "2024-01-01 9:00 AM", "2024-01-01 1:00 PM"],
        ["2024-01-01T12:00:00+05:30", "2024-01-01T08:00:00Z", "2024-01-01T07:00:00-0200"],
        ["nightly 31.12.2023", "nightly 01.01.2024"],
        ["Q4 2023", "Q1 2024"],
    ],
)
def test_builds_are_put_in_order_of_time(save, ids):
    assert [build.id for build in read_history_file(save(history_of(ids[::-1])))] == ids


@pytest.mark.parametrize("ids", [["9fceb02", "1234567", "0e12345"], ["red", "blue", "green"]])
def test_hashes_and_words_keep_their_order(save, ids):
    assert [build.id for build in read_history_file(save(history_of(ids)))] == ids


@settings(max_examples=50)
@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d", "%a %b %d %Y"]),
)
def test_dates_are_never_put_in_a_wrong_order(save, times, spelling):
    ids = [f"{time:{spelling}}" for time in times]
    try:
        builds = read_history_file(save(history_of(ids)))
    except UsageError as error:
        assert "two ways" in str(error)
    else:
        expected = sorted(set(ids), key=lambda text: datetime.strptime(text, spelling))
        assert [build.id for build in builds] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("build,test\n1,a", "no column 'failed'"),
        ("build,test,result\n1,a,0", "line 2: result '0' may mean passed or failed"),
        ("build,test,failed,Failed\n1,a,0,1", "2 columns"),
        ("build,class,name,failed\n1,A,t,0\n1,B,t,1", "more than one class"),
        ("build;test;duration;failed\n1;a;1.234;0", "decimal mark or a thousands mark"),
        (HISTORY, "no rows"),
        (HISTORY + '1,a,"1,234",0', "decimal mark or a thousands mark"),
        (HISTORY + '1,a,"1,5",0\n1,b,2.5,0', "another decimal mark"),
        (HISTORY + "1,a,1,5,0", "line 2: '1,a,1,5,0' has 5 cells"),
        (HISTORY + "1,a,0", "has 3 cells"),
        (HISTORY + "\n1,a,slow,0", "line 3: duration 'slow'"),
        (HISTORY + "1,a,-1,0", "negative"),
        (HISTORY + "1,a,1,maybe", "failed 'maybe'"),
        (HISTORY + "1,a,1,0\n,b,1,0", "line 3: build is empty"),
        (HISTORY + '1,"a,1,0\n1,b,1,0', "line 2: a quote"),
        (HISTORY + "1,a,1,0\ntest,build,duration,failed\na,2,1,0", "line 3: this header differs"),
        (history_of(["01/02/2024", "02/01/2024"]), "day or month first"),
        (history_of(["13/02/2024", "02/13/2024"]), "do not agree"),
        (history_of(["5 Jan", "1 Feb"]), "not a whole date"),
        (history_of(["5 janv. 2024", "1 févr. 2024"]), "not a whole date"),
        (history_of(["2024-01-05", "2024-02-31", "2024-01-06"]), "line 3"),
        (history_of(["1.9", "1.10"]), "decimal or version"),
        (history_of([3, "two", 1]), "line 3: build 'two'"),
    ],
)
def test_a_doubtful_history_is_refused(save, text, cause):
    assert cause in refusal(read_history_file, save(text))


@settings(max_examples=40)
@given(st.data(), st.text('0129,.;-x"# ', max_size=8))
def test_metrics_read_back_whatever_the_last_bugs_hold(save, data, rubbish):
    header = ["version", "class", "owner", "max-cc", "line coverage", "bugs"]
    rows = [
        ["1.10", "a", "kim", "4", "", rubbish],
        ["1.9", "a", "kim", "1,200", "12.5%", "2"],
        ["1.9", "b", "lee", "NA", "50 %", ""],
    ]
    old, new = read_metrics(save(data.draw(saved(header, rows))))
    metrics = {"max_cc": np.array([1200, nan]), "line_coverage": np.array([12.5, 50])}
    assert_equal(tuple(old), ("1.9", ["a", "b"], metrics, np.array([2, nan])))
    assert_equal(tuple(new), ("1.10", ["a"], {"max_cc": [4], "line_coverage": [nan]}, None))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("module,loc,bugs\na,1,3", [""]),
        (",release_index,release,module,loc\n0,10,1.0,a,1\n1,9,2.0,a,1", ["2.0", "1.0"]),
        ("release,module,loc\nv2.0,a,1\n2.0-rc1,a,1\n1.2.10,a,1", ["1.2.10", "2.0-rc1", "v2.0"]),
        ("release,module,loc\nJan 2024,a,1\nDec 2023,a,1", ["Dec 2023", "Jan 2024"]),
        ("release,module,loc\nwoody,a,1\netch,a,1", ["woody", "etch"]),
        ("release,module,loc,bugs,buggy\n1,a,1,1,1\n2,a,1,,1", ["1", "2"]),
        ("release,module,loc,bugs\n1,a,1,1\n2,a,1", ["1", "2"]),
    ],
)
def test_order_of_releases(save, text, names):
    releases = read_metrics(save(text))
    assert [release.name for release in releases] == names
    assert (list(releases[-1].metrics), releases[-1].bugs) == (["loc"], None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("loc,bugs\n1,0", "no column 'module'"),
        ("module,owner\na,kim", "no column of numbers"),
        ("module,loc\na,1\nb,1O\nc,3", "line 3: loc '1O'"),
        ("module,loc\na,#REF!\nb,#REF!\nc,3", "line 2: loc '#REF!'"),
        ("module,loc\na,1\na,2", "line 3: 'a' is in this release on line 2 too"),
        ("module,loc\na,1\nTotal,1", "a total"),
        ("module,loc,cc,bugs\na,10,2,0\nb,3,1", "line 3: a cell is missing"),
        ("release,module,loc,bugs\n1,a,1,many\n2,a,1,many", "line 2: bugs 'many'"),
        ("release_index,release,module,loc\n1,1.0,a,1\n1,2.0,b,1", "shares its index"),
    ],
)
def test_doubtful_metrics_are_refused(save, text, cause):
    assert cause in refusal(read_metrics, save(text))
