from fastml._core.arrays import Matrix

class SparseRows:
    def __init__(self, X: Matrix) -> None: ...
