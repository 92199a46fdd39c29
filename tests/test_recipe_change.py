"""A change of recipe must not cost a concept its examples unasked."""

import pytest
from support import write_pictures

from goldsearch import GoldsearchError, load_recipe

OTHER = load_recipe("photo").varied("other", encoder={"power": 0.4})


@pytest.fixture
def taught(indexed, photos, tmp_path):
    """Of three examples, one is indexed, one lies elsewhere, and one has been deleted."""
    indexed.concepts.train("thing", yes=[photos / "0.jpg", photos / "1.jpg", *write_pictures(tmp_path / "out", [50])])
    (photos / "1.jpg").unlink()
    return indexed


def examples(collection):
    collection.concepts.find("thing")
    return collection.concepts.all()[0].yes


def test_the_same_recipe_keeps_them_all(taught):
    taught.rebuild("photo", workers=1)
    assert examples(taught) == 3


def test_another_recipe_waits_for_those_that_are_gone(taught, tmp_path):
    with pytest.raises(GoldsearchError, match=r"1 labelled .*1\.jpg.*--drop-examples"):
        taught.rebuild(OTHER, workers=1)
    assert (taught.recipe.name, examples(taught)) == ("photo", 3)
    (tmp_path / "out" / "50.jpg").unlink()
    assert taught.rebuild(OTHER, drop_examples=True) == 0
    assert (taught.recipe.name, examples(taught)) == ("other", 2)
