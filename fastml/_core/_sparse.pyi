from fastml._core.arrays import Matrix

FILL_QUERIES: int

class SparseRows:
    def __init__(self, X: Matrix) -> None: ...

def columns_of(X: Matrix, n_queries: int) -> SparseRows: ...
