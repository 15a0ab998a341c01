import os

import pytest

import onnxport

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session", autouse=True)
def one_worker():
    with onnxport.keep_worker():
        yield
