"""A table's rows, with labels that its own label columns have no room for."""

from collections.abc import Iterator

import numpy as np

from fastml._io.corrections.patches import as_safe
from fastml._io.dataset import Dataset
from fastml._io.options import ReadOptions
from fastml._io.ratings.names import PREDICTED_COLUMN
from fastml._io.table.items import items_of_rows
from fastml._io.table.roles import find_roles
from fastml._io.table.save import label_columns
from fastml._io.table.table import Table, as_texts


def rebuilt_rows(
    table: Table, kind: str, data: Dataset, options: ReadOptions
) -> Iterator[list[str]]:
    """The header and a row for each item: all of the table's other columns, and then the labels."""
    roles = find_roles(table, kind, options)
    firsts = np.unique(items_of_rows(table, roles, options), return_index=True)[1]
    if len(firsts) != data.X.shape[0]:
        raise ValueError(f"corrected lacks the rows of {table.path}. Load it again.")
    tag_column = table.names[roles.labels[0]] if len(roles.labels) == 1 else None
    # Under the options that found the old flags, columns with new names would pass for features.
    if data.is_relabelled or not roles.labels:
        tag_column = tag_column or "tags"
    label_header, label_cells = label_columns(data, tag_column)
    kept = [
        j
        for j, name in enumerate(table.names)
        if j not in roles.labels and name != PREDICTED_COLUMN
    ]
    header = [*(table.names[j] for j in kept), *label_header]
    if len(set(header)) < len(header):
        raise ValueError("Two columns would have the same name. Rename one of them.")
    yield list(map(as_safe, header))
    columns = [as_texts(table.columns[j][firsts]) for j in kept]
    for row, labels in enumerate(label_cells):
        yield [*(as_safe(column[row]) for column in columns), *labels]
