"""pandas and Hugging Face datasets go in as they are, and results come out as a DataFrame."""

import io
import pickle
from pathlib import Path

import pandas as pd
import pytest

import spanflow

POST = "आज वह नौ दो ग्यारह और राम ने फिर घर में खा रहा है।"


@pytest.fixture(scope="module")
def tagger():
    return spanflow.Tagger.load(Path(__file__).parents[1] / "fixtures" / "models-0.1" / "flow-exported")


@pytest.mark.parametrize("index", [pd.Index([7, 7, 2], name="post"), pd.MultiIndex.from_arrays([[*"abc"], [1, 2, 3]])])
def test_results_keep_the_index_and_the_columns(tagger, index):
    posts = pd.DataFrame({"likes": [1, None, 3], "text": [POST, None, "घर"]}, index).convert_dtypes()
    for given in (posts, posts["text"]):
        records = tagger.tag(given)
        frame = records.to_pandas()
        pd.testing.assert_index_equal(frame.index, index, exact=True)
        assert frame["spans"].tolist() == [record.spans for record in tagger.tag([POST, "", "घर"])]
        assert frame["spans"].iloc[0]
        assert pickle.loads(pickle.dumps(records))[::-1].to_pandas().index.tolist() == index.tolist()[::-1]
    assert tagger.tag(posts).to_pandas()["likes"].fillna(0).tolist() == [1, 0, 3]
    assert "spans" in tagger.tag(posts[:0]).to_pandas()


@pytest.mark.parametrize(
    "table",
    [
        "sentence,phrase,type\nचल हट यार,चल हट,VID\nचल हट यार,यार,VID\n,,\nठीक है,,\n",
        "text,start,end,label\nचल हट,0,2,VID\nठीक है,,,\n",
        "sentence_id,word,tag\n1,चल,B-INF\n,हट,I-INF\n2,ठीक,O\n",
        "word,tag\nचल,B-INF\nहट,I-INF\n,\nठीक,O\n",
        "tokens,labels\nचल हट,B-INF I-INF\n",
        "Input Sentence,Output Sentence\nराम ने,राम__ने\n,\nघर,घर\n",
    ],
)
def test_a_frame_is_read_as_its_table_is(tmp_path, table):
    (tmp_path / "a.csv").write_text(table, encoding="utf-8")
    assert spanflow.read(pd.read_csv(io.StringIO(table))) == spanflow.read(tmp_path / "a.csv")


def test_a_series_may_hold_grouped_text_or_records(tagger):
    assert spanflow.read(pd.Series(["राम__ने घर", "घर"]))[0].tags == ["B", "I", "O"]
    records = tagger.tag([POST])
    for given in (pd.Series(records), records.to_pandas()):
        assert spanflow.score(given, records).span_f1 == 1


class Dataset(list):
    """The little of a Hugging Face dataset that is used."""

    class features:
        to_dict = staticmethod(lambda: {"ner_tags": {"feature": {"_type": "ClassLabel", "names": ["O", "B-INF"]}}})

    def with_format(self, _):
        return self


def test_a_dataset_names_its_numbered_tags(tagger):
    data = Dataset([{"tokens": ["चल", "हट"], "ner_tags": [1, 0]}])
    assert spanflow.read(data)[0].tags == ["B-INF", "O"]
    assert tagger.tag(data)[0].words == ["चल", "हट"]
