"""Write notes.csv, a generated table on which to try fastml. About 40% of its tags are false."""

import numpy as np
import pandas as pd

ACTIONS = ["Ask about", "Read up on", "Remember", "Write a note on", "Talk over", "Look into"]
SUBJECTS = {
    "food": ["the bread recipe", "garlic soup", "flour for the cake", "dinner", "a hotter oven"],
    "money": ["the bank loan", "next year's budget", "the tax form", "savings", "a cheaper rent"],
    "sport": ["the league match", "the new coach", "race training", "the team's shirts", "tennis"],
    "travel": ["the flight", "a beach hotel", "lost luggage", "the island tour", "the night train"],
}
DAYS = ["today", "tomorrow", "on Monday", "on Friday", "this week", "next month"]


def make_notes(n_notes: int) -> pd.DataFrame:
    """Each has a `text`, its `true_tags`, and `tags` that also hold some false ones."""
    rng = np.random.default_rng(0)
    notes = []
    for _ in range(n_notes):
        topics = rng.choice(list(SUBJECTS), rng.integers(1, 3), replace=False)
        subjects = " and ".join(rng.choice(SUBJECTS[topic]) for topic in topics)
        tags = [topic for topic in SUBJECTS if topic in topics or rng.random() < 0.4]
        text = f"{rng.choice(ACTIONS)} {subjects} {rng.choice(DAYS)}"
        notes.append({"text": text, "tags": ";".join(tags), "true_tags": ";".join(topics)})
    return pd.DataFrame(notes)


if __name__ == "__main__":
    make_notes(800)[["text", "tags"]].to_csv("notes.csv", index_label="id")
    print("Wrote notes.csv.")
