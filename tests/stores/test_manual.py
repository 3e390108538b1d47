"""Runs the commands of docs/stores.md, on a bucket that holds `testdata/`."""

import pytest
from cli.test_doc_commands import ROOT, commands, shell

from .harness.environment import KEYS


@pytest.fixture(scope="module")
def bucket(minio):
    return minio.upload(ROOT / "testdata", public=True)


@pytest.mark.parametrize("command", commands("docs/stores.md"), ids=lambda command: command.text)
def test_each_command_exits_as_the_page_says(proxy, decoy, bucket, home, command):
    (home / "testdata").symlink_to(ROOT / "testdata")
    is_instance = "--instance-credentials" in command.text
    keys = {} if is_instance or "--anonymous" in command.text else KEYS
    done = shell(command.text.replace("my-bucket", bucket), home, keys)
    assert done.returncode == command.status, done.stderr
    assert "fetched" in done.stderr
    assert bool(decoy.requests) == is_instance
    decoy.requests.clear()
