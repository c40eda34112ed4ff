import pytest
from fastapi import HTTPException

from restock.web.forms import typed_number


@pytest.mark.parametrize(
    ("number", "spellings"),
    [
        (0.5, ["0.5", ".5", "0,5", ",5", "0,500", "0.500"]),
        (1234.5, ["1234.5", "1,234.5", "1.234,5", "1 234,50", "1\u202f234,5"]),
        (1_200_000, ["1,200,000", "1 200 000", " 1200000. "]),
        (None, ["", " "]),
    ],
)
def test_a_number_is_read_as_people_type_it(number, spellings):
    assert {typed_number(text, "Units") for text in spellings} == {number}


@pytest.mark.parametrize("text", ["1,200", "1.200.000", "1,2,3", "1e3", "1_0", ".", "-", "inf", "12 boxes"])
def test_what_could_be_two_numbers_or_none_is_refused_by_its_label(text):
    with pytest.raises(HTTPException, match="Units"):
        typed_number(text, "Units")
