import pytest

from fastml import _core


@pytest.fixture(autouse=True, scope="module", params=["kernels", "by size"])
def small_inputs(request):
    """These tests' inputs are small, so each runs once more with the kernels forced on it."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "kernels":
            patch.setattr(_core, "MIN_COMPILED_METRIC_CELLS", 0)
        yield
