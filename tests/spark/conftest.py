import pytest

from .harness import shop
from .harness.cluster import Cluster
from .harness.rewrites import Judge


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("spark"))
    yield cluster
    cluster.spark.stop()


@pytest.fixture(scope="session")
def days(tmp_path_factory):
    return shop.write(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def judge(cluster, days):
    return Judge(cluster, days)
