from pathlib import Path

import pytest

from spanflow.errors import InputError
from spanflow.quality.check_files import name_splits


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("test.csv dev.csv train.csv", "train=train.csv dev=dev.csv test=test.csv"),
        ("HindiTest.csv hi_VAL.csv hi.train", "train=hi.train dev=hi_VAL.csv test=HindiTest.csv"),
        ("trainset2.csv validation.csv", "train=trainset2.csv dev=validation.csv"),
        ("latest.csv devanagari.csv", "train=latest.csv devanagari.csv=devanagari.csv"),
        ("dev.csv मुहावरे.csv", "train=मुहावरे.csv dev=dev.csv"),
        ("extra.csv train.csv", "train=train.csv extra.csv=extra.csv"),
        ("train_and_test.csv", "train=train_and_test.csv"),
        ("test.csv", "test=test.csv"),
        ("a/train.csv b/train.csv", "train=a/train.csv b/train.csv=b/train.csv"),
        ("a/x.csv b/x.csv c/x.csv", "train=a/x.csv b/x.csv=b/x.csv c/x.csv=c/x.csv"),
        ("a/train train", "train=a/train ./train=train"),
    ],
)
def test_each_file_is_a_split_named_by_what_its_name_says(files, expected):
    named = name_splits([Path(file) for file in files.split()])
    assert " ".join(f"{name}={file}" for name, file in named.items()) == expected


def test_one_file_given_twice_is_refused():
    with pytest.raises(InputError, match="given twice"):
        name_splits([Path("a.csv"), Path("a.csv").resolve()])
