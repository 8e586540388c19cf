"""Learn to tag text from over-tagged documents, in a TF-IDF pipeline.

The documents are generated from word lists, so that nothing is downloaded.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

from fastml import NoiseAwareClassifier, datasets, metrics

WORDS = {
    "food": "bread recipe oven flour dinner garlic soup kitchen market",
    "money": "bank price market loan budget tax savings cheap ticket",
    "sport": "match goal coach team season race training league ticket",
    "travel": "flight hotel beach train luggage island ticket tour season",
}
FILLER = "the a new good today about with people time year"

rng = np.random.default_rng(0)
topics = [rng.choice(list(WORDS), rng.integers(1, 3), replace=False) for _ in range(800)]
texts = [
    " ".join(rng.choice(" ".join([FILLER, *map(WORDS.get, own)]).split(), 15)) for own in topics
]

binarizer = MultiLabelBinarizer()
truth = binarizer.fit_transform(topics)
candidates = datasets.add_label_noise(truth[:600], false_candidate_rate=0.3, random_state=0)

tagger = make_pipeline(TfidfVectorizer(), NoiseAwareClassifier(random_state=0))
tagger.fit(texts[:600], candidates)

print(f"F1 of the training tags: {metrics.micro_f1(truth[:600], candidates):.2f}")
print(f"F1 on new documents:     {metrics.micro_f1(truth[600:], tagger.predict(texts[600:])):.2f}")
query = "a cheap flight and hotel on a budget, with the loan from the bank for an island tour"
print(f"{query}:", *binarizer.inverse_transform(tagger.predict([query]))[0])
