import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastml import NoiseAwareClassifier, auditing, datasets
from fastml.tags import Annotations, Drawn, LabelSpace


def test_every_source_is_in_one_long_table():
    given = np.array([[True, False], [False, False], [False, True]])
    annotations = Annotations(LabelSpace(2, ["rock", "jazz"]), given)
    assert (annotations.given is given, annotations.entries.nbytes) == (True, 0)
    annotations = annotations.add("rater 7", [2], 0, 1, Drawn.CHOSEN, "2025-03-07")
    frame = annotations.with_unknown_rows(np.array([1])).to_frame()
    assert frame.fillna({"label": "", "value": -1}).iloc[:, :5].to_numpy().tolist() == [
        [0, "rock", "given", 1, "unstated"],
        [1, "", "given", -1, "unstated"],
        [2, "rock", "rater 7", 1, "chosen"],
        [2, "jazz", "given", 1, "unstated"],
    ]
    assert frame["time"].dropna().tolist() == [pd.Timestamp("2025-03-07")]


def test_a_reports_annotations_give_the_classifier_the_same_verdicts():
    data = datasets.make_multilabel(200, false_candidate_rate=0.2, random_state=0)
    data.ids = [f"r{row}" for row in range(200)]
    verdicts = [
        auditing.Verdict("r3", ["label_1"]),
        auditing.Verdict("r5", [], ["label_0"], "some"),
    ]
    report = auditing.audit(data, verdicts)
    said = report.annotations.to_frame().query("source == 'reviewer'").fillna({"label": ""})
    assert said[["row", "label", "value"]].to_numpy().tolist() == [
        [3, "label_1", 1],
        [3, "", 0],
        [5, "label_0", 0],
    ]
    model = NoiseAwareClassifier(random_state=0).fit(data.X, data.Y, verified=report.annotations)
    assert_array_equal(model.label_proba_, report.noise_model.proba)
    with pytest.raises(ValueError, match="Give verified alone"):
        model.fit(data.X, data.Y, verified=report.annotations, random_rows=[3])
