import re

from docs.reference import PAGE, reference


def test_the_reference_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run: make reference"


def test_every_key_and_flag_is_described():
    assert re.findall(r"^\|(`.+?`)(?:\|.*)?\|\|$", reference(), re.MULTILINE) == []
