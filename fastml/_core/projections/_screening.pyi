from fastml._core.arrays import Floats, Matrix

class ScreenedRows:
    def __init__(self, X: Matrix, mean: Floats) -> None: ...
