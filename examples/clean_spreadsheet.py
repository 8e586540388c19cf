"""Find the false tags in a spreadsheet, and write a copy without them.

    python examples/clean_spreadsheet.py [TABLE]

TABLE has a column called tags, with cells such as rock;live. Without one, a table is generated.
"""

import sys
from dataclasses import replace

from fastml import NoiseAwareClassifier, datasets
from fastml.preprocessing import TablePreprocessor

source = sys.argv[1] if len(sys.argv) > 1 else "over_tagged.csv"
if len(sys.argv) == 1:
    generated = datasets.make_multilabel(800, false_candidate_rate=0.2, random_state=0)
    datasets.save(generated, source, tag_column="tags")

data = datasets.load(source, labels="tags")
features = TablePreprocessor().fit_transform(data.X)  # text, categories and gaps become numbers
model = NoiseAwareClassifier(random_state=0).fit(features, data.Y)

print(model.noise_model_)
for suspect in model.suspect_labels(limit=5, label_names=data.label_names):
    print(
        f"row {suspect.row + 1}: {suspect.label_name} is true with chance {suspect.confidence:.4f}"
    )

# With no checked rows, the default removes only what is beyond doubt. This goes further.
cleaning = model.cleaning(max_confidence=0.5)
print(cleaning)
datasets.save_corrected(source, "cleaned.csv", replace(data, Y=cleaning.labels), labels="tags")
