import pytest

from goldsearch.concepts.table import from_table
from goldsearch.errors import ConceptError

CLEAN = "path,labels\nin/a.jpg,cat;red car\nin/b é.jpg,cat\nin/c.jpg,\n"
EXPECTED = {"a.jpg": {"cat", "red car"}, "b é.jpg": {"cat"}, "c.jpg": set()}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in [*EXPECTED, "twin.jpg", "TWIN.jpg"]:
        (tmp_path / "in" / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        lesson, shown = from_table(tmp_path / "table.csv", lambda path: False), {}
        for statement in lesson.statements:
            assert statement.others_are_absent.keys == {"cat", "red car"}
            names = shown.setdefault(statement.path.removeprefix(f"{tmp_path}/in/"), set())
            names.update(key for key, answer in statement.said.items() if answer)
        return shown

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("cat;red car", '"cat, red car"'),
        CLEAN.replace("cat;red car", "cat,red car"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.upper(),
        CLEAN.partition("\n")[2],
        "My labels, May; like a.jpg\n\n" + CLEAN,
        "sep=;\nFile name;Tags\nin/a.jpg;cat, red car\nin/b é.jpg;cat\nin/c.jpg;\n",
        'Bild;Motiv\nin/a.jpg;"cat;red car"\nin/b é.jpg;cat\nin/c.jpg;\n',
        "image,label\nin/a.jpg,cat\nin/b é.jpg,Cat\nimage,label\nin/a.jpg,red  car\nin/c.jpg\n",
        ",notes,label 1,label 2,file\n0,old,cat,red car,in/a.jpg\n1,,cat,,in/b é.jpg\n2,,,,in/c.jpg\n",
        "path,cat,red car,Remarks\nin/a.jpg,1,1,blurred\nin/b é.jpg,1,0\nin/c.jpg,0,0\n",
        "path,cat,red car\nin/a.jpg,1,x\nin/b é.jpg,TRUE,0\nin/c.jpg,no,\n",
        "path,cat,red car\nin/a.jpg,1.00,1.0e+00\nin/b é.jpg,1E+00,0.0e+00\nin/c.jpg,0.00,-1.0\n",
    ],
)
def test_a_table_as_people_save_it(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "\nin/d.jpg,cat", r"row 6: .*in/d.jpg does not exist"),
        (CLEAN.replace("a.jpg", "a"), r"row 2: .*in/a does not exist"),
        (CLEAN + "in/a.jpg,#N/A", "row 5: '#N/A' marks a missing value"),
        (CLEAN.replace("c.jpg,", "c.jpg,NA"), "row 4: 'NA' marks a missing value"),
        ("path,cat,dog\nin/a.jpg,1,0.9999999", "row 2: '0.9999999' under 'dog' is not yes"),
        pytest.param(CLEAN + "a/" * 3000 + "a.jpg,cat", "row 5: .* does not exist", id="deep"),
        (CLEAN + ",cat", "row 5: the path is empty"),
        (CLEAN + "in,cat", "row 5: .* is a folder"),
        (CLEAN + "in/Twin.jpg,cat", "row 5: .* could be TWIN.jpg or twin.jpg"),
        ("path,who,where\nin/a.jpg,me,home", "row 2: 'me' under 'who' .* unclear"),
        ("before,after,label\nin/a.jpg,in/c.jpg,cat", "row 1: more than one column holds paths"),
        ("path,label,note\nin/a.jpg,cat,red car,old", "row 2 has more cells"),
        ("path,cat,Cat\nin/a.jpg,1,0", "row 1: two columns have the same heading"),
        ("path,cat,dog\nin/a.jpg,1,0", "row 1: the class dog is empty"),
        ("path,labels\nin/a.jpg,", "no row has a label"),
        ("path,labels\n", "no rows"),
        ("", "no row has both"),
    ],
)
def test_a_bad_table_names_the_row_and_the_cause(read, text, cause):
    with pytest.raises(ConceptError, match=cause):
        read(text)


def test_other_encodings_are_refused_and_not_misread(read):
    with pytest.raises(ConceptError, match="UTF-8"):
        read(CLEAN, "utf-16")
    with pytest.raises(ConceptError, match="UTF-8"):
        read(CLEAN, "cp1252")
