"""Text as the vectors of a pretrained model."""

from functools import lru_cache
from typing import Any

import numpy as np

from fastml._core.arrays import Floats
from fastml._runtime.extras import require


def embed(encoder: Any, texts: list[str]) -> Floats:
    """Rows of unit length, or of zeros for empty text. Each distinct text is encoded once."""
    model = _load(encoder) if isinstance(encoder, str) else encoder
    places: dict[str, int] = {}
    rows = [places.setdefault(text, len(places)) for text in texts]
    vectors = np.asarray(model.encode(list(places)), float)
    if vectors.ndim != 2 or len(vectors) != len(places) or not np.isfinite(vectors).all():
        raise ValueError("encoder.encode must return one row of finite numbers for each text.")
    lengths = np.linalg.norm(vectors, axis=1)
    is_blank = np.array([not text for text in places]) | (lengths == 0)
    return (vectors / np.where(is_blank, np.inf, lengths)[:, None])[rows]


@lru_cache(2)
def _load(name: str) -> Any:
    library = require("sentence_transformers", "embeddings", "A text encoder")
    try:
        return library.SentenceTransformer(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The text encoder {name!r} could not be loaded ({str(error).splitlines()[0]}). Give "
            "the name of a sentence-transformers model, or its folder."
        ) from error
