import pytest

pytest.register_assert_rewrite(f"{__package__}.harness")

from .harness.lake import Lake  # noqa: E402
from .harness.shop import fill  # noqa: E402


@pytest.fixture
def lake(tmp_path_factory):
    """An empty folder of tables. Its name does not repeat the test's, which messages would then seem to hold."""
    return Lake(tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return fill(Lake(tmp_path_factory.mktemp("tables")))
