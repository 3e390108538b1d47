import pytest
from cli.harness import pair

pytest.register_assert_rewrite(f"{__package__}.harness")

from .harness.hive import Hive  # noqa: E402
from .harness.judge import Judge  # noqa: E402
from .harness.trino import Trino  # noqa: E402


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return pair.write(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="module")
def trino(tmp_path_factory, tables):
    engine = Trino(tmp_path_factory.mktemp("trino"))
    try:
        engine.wait()
        yield Judge(engine, tables)
    finally:
        engine.stop()


@pytest.fixture(scope="module")
def hive(tmp_path_factory, tables):
    engine = Hive(tmp_path_factory.mktemp("hive"))
    try:
        yield Judge(engine, tables)
    finally:
        engine.stop()
