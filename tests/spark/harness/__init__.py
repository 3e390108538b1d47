"""What the tests share: the binary, Spark, the tables and the comparisons."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.rewrites", f"{__name__}.unskew")
