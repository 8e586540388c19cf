from fastml._core.reference._distances import sparse_products as sparse_products
