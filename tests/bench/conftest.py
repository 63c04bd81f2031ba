import pytest


def pytest_itemcollected(item):
    if item.name.endswith("_on_a_real_gpu"):
        item.add_marker(pytest.mark.gpu)
