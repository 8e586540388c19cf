"""scikit-learn's decision trees, which skops does not trust: their links are followed unchecked."""

from typing import Any

import numpy as np

from fastml.persistence.parts import all_parts

TREE_TYPE = "sklearn.tree._tree.Tree"
_LEAF = -1


def has_only_sound_trees(model: Any) -> bool:
    """Whether each tree stands alone or in a forest, and leads only to its nodes and features."""
    from sklearn import ensemble
    from sklearn.tree import BaseDecisionTree

    forests = (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
        ensemble.RandomTreesEmbedding,
    )
    # These have other arrays that compiled code takes on trust.
    unchecked = (
        ensemble.GradientBoostingClassifier,
        ensemble.GradientBoostingRegressor,
        ensemble.IsolationForest,
    )
    for part in all_parts(model):
        if isinstance(part, unchecked):
            return False
        if isinstance(part, forests):  # which check the width of X for all their trees
            members = getattr(part, "estimators_", [])
        else:
            members = [part] if isinstance(part, BaseDecisionTree) else []
        trees = [member.tree_ for member in members if hasattr(member, "tree_")]
        if not all(_is_sound(tree, getattr(part, "n_features_in_", 0)) for tree in trees):
            return False
    return True


def _is_sound(tree: Any, n_features: int) -> bool:
    if not 0 < tree.node_count == tree.capacity:
        return False
    splits = np.flatnonzero(tree.children_left != _LEAF)
    children = np.array([tree.children_left[splits], tree.children_right[splits]])
    features = tree.feature[splits]
    leads_down = np.all((splits < children) & (children < tree.node_count))
    return bool(leads_down and np.all((0 <= features) & (features < n_features)))
