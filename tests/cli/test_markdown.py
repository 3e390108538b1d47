"""The Markdown reports, rendered with GitHub's own library and with raw HTML let through."""

from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from .harness import command, hostile
from .harness.lake import CLUSTER, Lake
from .harness.shop import FULL_JOIN


def rendered(markdown):
    """A stray or unclosed tag is an error here, since the HTML is read as XML."""
    html = cmarkgfm.markdown_to_html_with_extensions(
        markdown, Options.CMARK_OPT_UNSAFE, ["table", "autolink", "strikethrough"]
    )
    return ElementTree.fromstring(f"<body>{html}</body>")


def text(element):
    return "".join(element.itertext())


def code_blocks(page):
    return [text(block) for block in page.iter("pre")]


def assert_no_markup_came_from_the_input(page):
    made = [each for each in page.iter() if each.tag in ("evil", "img", "a", "script") or text(each).strip() == "evil"]
    assert [ElementTree.tostring(each) for each in made] == []


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("lake"))
    query = hostile.fill(lake)
    return lambda name, *arguments: command.run(name, query, "--data", lake.folder, *arguments, conf=CLUSTER).out


def test_a_plan_has_its_verdict_hot_keys_and_script(shop):
    page, plan = rendered(shop.printed(FULL_JOIN, "--format", "markdown")), shop.plan(FULL_JOIN)
    for part in (plan["verdict"], plan["shuffles"][0]["title"], plan["shuffles"][0]["remedy"]):
        assert part in text(page)
    assert "7" in [text(cell) for cell in page.iter("td")]
    assert shop.printed(FULL_JOIN, "--format", "sql") in code_blocks(page)


def test_keys_and_sql_stay_text_in_a_plan(ask):
    page = rendered(ask("plan", "--remedy", "split", "--format", "markdown"))
    assert_no_markup_came_from_the_input(page)
    assert ask("plan", "--remedy", "split", "--format", "sql") in code_blocks(page)
    cells = [text(cell) for cell in page.iter("td")]
    # The table lists five keys, one of which may have line breaks.
    assert sum(f"'{key}'" in cells for key in hostile.KEYS) >= 4


@pytest.mark.parametrize("key", hostile.KEYS)
def test_a_key_stays_text_in_the_sentences_of_a_plan_and_a_check(lake, key):
    query = hostile.fill(lake, [key])
    for name, *flags in (["plan"], ["check", "--show-keys"]):
        page = rendered(
            command.run(name, query, "--data", lake.folder, *flags, "--format", "markdown", conf=CLUSTER).out
        )
        assert_no_markup_came_from_the_input(page)
        for block in page.iter("pre"):
            block.clear()
        assert key.splitlines()[-1] in text(page)


def test_a_check_keeps_names_as_text_and_masks_keys(ask):
    markdown = ask("check", "--max-key-share", "5%", "--waive", "straggler=**evil** | <evil>", "--format", "markdown")
    page = rendered(markdown)
    assert_no_markup_came_from_the_input(page)
    for part in (hostile.FILE, hostile.COLUMN, "<key 1>", "**evil** | <evil>"):
        assert part in text(page)
    assert [key for key in hostile.KEYS if key in text(page)] == []
    assert code_blocks(page) == []
