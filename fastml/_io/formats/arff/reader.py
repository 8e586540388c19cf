"""Reads an ARFF file, and decides which of its columns are labels."""

import re
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

from fastml._io.dataset import Dataset
from fastml._io.errors import file_error
from fastml._io.formats.arff.features import decode_features, with_text
from fastml._io.formats.arff.header import read_header
from fastml._io.formats.arff.labels import check_label_declaration, decode_labels
from fastml._io.formats.arff.rows import read_rows
from fastml._io.formats.arff.tokens import content_lines
from fastml._io.formats.mulan_xml import find_xml_beside, read_label_names
from fastml._io.label_columns import LabelChoice, find_label_columns
from fastml._io.options import Reading, ReadOptions
from fastml._io.schema import Schema

_MEKA_COUNT = re.compile(r"(?<![^\s:])-[Cc]\s+(-?[1-9]\d{0,8})(?![\d.])")
# Weka appends each filter that it applies to the relation's name.
_COLUMNS_MOVED = re.compile(
    r"\.attribute\.(Remove|Reorder|\w*(Selection|Subset|Projection|Components))"
)
_HOW_TO_CHOOSE = (
    "Put Mulan's XML file beside it, or pass labels= with an XML path, a list of names, or a "
    "count (n for the first n columns, -n for the last n, 0 for none)."
)


def read_arff(path: Path, text: str, options: ReadOptions) -> Reading:
    options.allow_only(path, "labels", "encoding")
    lines = content_lines(text)
    relation, attributes = read_header(path, lines)
    names = [attribute.name for attribute in attributes]
    labels = options.labels
    remembered = options.schema.labels if options.schema else []
    if labels is None and remembered and set(remembered) <= set(names):
        labels = remembered
    if labels is None:
        labels = _declared_labels(path, relation, needed=options.feature_names is None)
    label_columns = find_label_columns(path, names, labels)
    label_attributes = [attributes[j] for j in label_columns]
    for attribute in label_attributes:
        check_label_declaration(path, attribute, is_counted=isinstance(labels, int))

    codes, line_numbers = read_rows(path, lines, attributes)
    is_unknown = sparse.csr_array(codes[:, label_columns])
    is_unknown.data = np.isnan(is_unknown.data)
    known = np.flatnonzero(is_unknown.sum(axis=1) < len(label_columns))
    if 0 < len(known) < len(line_numbers):
        note = (
            f"{path}: {len(line_numbers) - len(known):,} rows whose labels are all ? are left out."
        )
        warnings.warn(note, stacklevel=4)
        codes = codes[known]
        line_numbers = [line_numbers[row] for row in known.tolist()]
    Y = decode_labels(path, codes[:, label_columns], label_attributes, line_numbers)
    feature_columns = sorted(set(range(len(attributes))) - set(label_columns))
    X, feature_names = decode_features(path, codes, attributes, feature_columns)
    label_names = [attribute.name for attribute in label_attributes]
    schema = Schema([], text_columns=[a.name for a in attributes if a.texts], labels=label_names)
    X = with_text(X, feature_names, attributes)
    return Reading(
        Dataset(X, Y, feature_names=feature_names, label_names=label_names, schema=schema)
    )


def _declared_labels(path: Path, relation: str, needed: bool) -> LabelChoice:
    """The XML comes first: files converted from MEKA keep a -C that is no longer true."""
    if xml := find_xml_beside(path):
        return read_label_names(xml)
    count = _MEKA_COUNT.search(relation)
    if count is None and not needed:
        return 0
    if count is None:
        raise file_error(path, f"nothing says which columns are labels. {_HOW_TO_CHOOSE}")
    if _COLUMNS_MOVED.search(relation, count.end()):
        raise file_error(
            path,
            f"the relation's name says {count[0]}, but also that Weka removed or reordered "
            f"columns afterwards, so the count may be out of date. {_HOW_TO_CHOOSE}",
        )
    return int(count[1])
