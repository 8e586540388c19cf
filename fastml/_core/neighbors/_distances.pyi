from fastml._core.reference._distances import manhattan_distances as manhattan_distances
from fastml._core.reference._distances import sparse_products as sparse_products
