import pytest

from differential.execution import Toolchain


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    return Toolchain("clang-19", tmp_path_factory.mktemp("driver"))
