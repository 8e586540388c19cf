"""How the training table was read, as `fastml fit` records it in a file's metadata."""

from typing import Any

from fastml.datasets import Schema
from fastml.persistence.parts import first_step
from fastml.preprocessing import TablePreprocessor


def stored_schema(info: dict[str, Any]) -> Schema | None:
    """Format 1 has only the flags. A model that was saved from Python may have neither."""
    features = info["feature_names"]
    metadata = info["metadata"]
    try:
        if "schema" in metadata:
            return Schema(features, **metadata["schema"])
        old = metadata["read_options"]
        labels = old.get("labels", [])
        return Schema(
            features,
            old["text_columns"],
            labels=[labels] if isinstance(labels, str) else labels,
            formats=dict.fromkeys(features, old["decimal"]) if "decimal" in old else {},
            **{name: old.get(name) for name in ("id_column", "tag_separator", "encoding")},
        )
    except (KeyError, TypeError, AttributeError):
        return None


def restore_schema(model: Any, info: dict[str, Any]) -> None:
    """Before format 3, only the metadata has the schema."""
    first = first_step(model)
    if not isinstance(first, TablePreprocessor) or getattr(first, "_reading", None) is not None:
        return
    schema = stored_schema(info)
    if schema is not None:
        first._remember(schema, info["metadata"].get("read_options", {}).get("text_columns", ()))
