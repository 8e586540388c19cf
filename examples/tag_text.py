"""Learn to tag text from over-tagged notes, in a TF-IDF pipeline."""

from notes import make_notes
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from fastml import NoiseAwareClassifier, datasets, metrics

notes = make_notes(800)
data = datasets.load(notes, labels="tags", true_labels="true_tags")
texts = notes["text"]

tagger = make_pipeline(TfidfVectorizer(), NoiseAwareClassifier(random_state=0))
tagger.fit(texts[:600], data.Y[:600])

predicted = tagger.predict(texts[600:])
print(f"F1 of the training tags: {metrics.micro_f1(data.Y_true[:600], data.Y[:600]):.2f}")
print(f"F1 on new notes:         {metrics.micro_f1(data.Y_true[600:], predicted):.2f}")
query = "Pay for the flight and the hotel with the bank loan"
print(f"{query}:", *(data.label_names[label] for label in tagger.predict([query])[0].nonzero()[0]))
