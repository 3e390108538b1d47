import pytest

pytest.register_assert_rewrite("cli.harness")

from cli.harness.lake import Lake, noise, skewed  # noqa: E402

from .harness import environment  # noqa: E402
from .harness.minio import running  # noqa: E402
from .harness.servers import Decoy, Proxy  # noqa: E402


@pytest.fixture(scope="package")
def minio(tmp_path_factory):
    with running(tmp_path_factory.mktemp("minio")) as minio:
        yield minio


@pytest.fixture
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(autouse=True)
def decoy(monkeypatch, home):
    """A test that means it to be contacted clears its requests."""
    with Decoy() as decoy:
        environment.isolate(monkeypatch, home, decoy)
        yield decoy
    assert decoy.requests == []


@pytest.fixture
def proxy(minio, decoy, monkeypatch):
    """The S3 endpoint, with no credentials for it."""
    with Proxy(minio) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
    assert {request.method for request in proxy.requests} <= {"GET", "HEAD"}


@pytest.fixture
def s3(proxy, monkeypatch):
    """The same, with credentials."""
    environment.export(monkeypatch, environment.KEYS)
    return proxy


@pytest.fixture
def lake(tmp_path_factory):
    return Lake(tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="package")
def small(tmp_path_factory):
    """One table, `t`, of three files."""
    lake = Lake(tmp_path_factory.mktemp("small"))
    lake.add("t", {"k": skewed(3000, {7: 1000}, range(10, 500)), "text": noise(3000)}, files=3)
    return lake


@pytest.fixture(scope="package")
def table(minio, small):
    """The location of a copy of it."""
    return f"s3://{minio.upload(small.folder)}/t"
