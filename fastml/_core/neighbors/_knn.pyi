from fastml._core.reference._knn import nearest_neighbors as nearest_neighbors
