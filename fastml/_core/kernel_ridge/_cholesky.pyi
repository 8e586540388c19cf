from fastml._core.reference._cholesky import invert_cholesky as invert_cholesky
