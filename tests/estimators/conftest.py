import pytest
from catalogue import CLASSIFIERS, ESTIMATORS, name_of
from sklearn.base import clone


@pytest.fixture(params=ESTIMATORS, ids=name_of)
def estimator(request):
    return clone(request.param)


@pytest.fixture(params=CLASSIFIERS, ids=name_of)
def classifier(request):
    return clone(request.param)
