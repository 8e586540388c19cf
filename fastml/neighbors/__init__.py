"""Exact Euclidean nearest neighbours of dense or sparse rows."""

from fastml.neighbors._search import knn_graph, knn_query

__all__ = ["knn_graph", "knn_query"]
