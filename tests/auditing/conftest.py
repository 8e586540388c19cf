import numpy as np
import pandas as pd
import pytest

from fastml import auditing, datasets

WORDS = {"rock": "guitar", "jazz": "trumpet", "live": "crowd", "<b>=pop</b>": "chorus"}


@pytest.fixture(scope="session")
def songs():
    """Each true tag has its word in the text. Rock songs are often tagged live by mistake."""
    random = np.random.default_rng(0)
    truth = random.random((400, 4)) < 0.3
    tags = truth | (random.random((400, 4)) < 0.05)
    tags[:, 2] |= truth[:, 0] & (random.random(400) < 0.7)
    names, words = np.array(list(WORDS)), np.array(list(WORDS.values()))
    fillers = (" ".join(f"w{k}" for k in row) for row in random.integers(30, size=(400, 4)))
    return pd.DataFrame(
        {
            "id": [f"00{i}" for i in range(400)],
            "text": [
                f"<img src=x onerror=alert(1)> {' '.join(words[row])} {filler}"
                for row, filler in zip(truth, fillers, strict=True)
            ],
            "tags": [list(names[row]) for row in tags],
            "truth": [list(names[row]) for row in truth],
        }
    )


@pytest.fixture(scope="session")
def report(songs):
    return auditing.audit(datasets.load(songs, labels="tags", true_labels="truth"))


@pytest.fixture
def review(report, tmp_path):
    review = auditing.Review(report, tmp_path / "verdicts.csv")
    yield review
    review.wait()
