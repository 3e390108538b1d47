"""The HTML report, in headless Chromium."""

import json
import os
import re
import shutil

import pytest
import unskew
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from .harness import command, hostile
from .harness.lake import CLUSTER, Lake
from .harness.shop import EVEN_JOIN, FULL_JOIN

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
# The colour of each piece of visible text, and the backgrounds behind it from the nearest on.
COLOURS = """
return [...document.body.querySelectorAll('*')]
  .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType == Node.TEXT_NODE && n.data.trim()))
  .map(e => {
    const behind = [];
    for (let up = e; up; up = up.parentElement) behind.push(getComputedStyle(up).backgroundColor);
    return [e.textContent.slice(0, 40), getComputedStyle(e)[e instanceof SVGElement ? 'fill' : 'color'], behind];
  });
"""


class Browser:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        self.evaluate = driver.execute_script

    def open(self, html, scheme="light", width=1100):
        page = self.folder / f"{len(list(self.folder.iterdir()))}.html"
        page.write_text(html, encoding="utf-8")
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.requests()
        self.complaints()
        self.driver.get(page.as_uri())
        return page.as_uri()

    def requests(self):
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith("data:")]

    def complaints(self):
        """Script errors, and what the page's own policy had to block."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def find(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self):
        return self.evaluate("return document.body.textContent")

    def press(self, key):
        ActionChains(self.driver).send_keys(key).perform()

    def copy(self, action):
        """What `action` puts on the clipboard. The page must say that it has."""
        action()
        WebDriverWait(self.driver, 10, 0.02).until(
            lambda _: "Copied" in self.evaluate("return document.body.innerText")
        )
        self.driver.switch_to.default_content()
        self.open("<textarea></textarea>")
        (field,) = self.find("textarea")
        field.send_keys(Keys.CONTROL, "v")
        return field.get_property("value")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and chromedriver):
        pytest.fail("These tests need chromium and chromedriver on the path.")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*FLAGS.split(), "disable-sync", *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield Browser(driver, tmp_path_factory.mktemp("pages"))


@pytest.fixture(scope="module")
def report(shop):
    return shop.printed(FULL_JOIN, "--format", "html")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The HTML and the script for a query that is full of markup."""
    lake = Lake(tmp_path_factory.mktemp("lake"))
    arguments = ["plan", hostile.fill(lake), "--data", lake.folder, "--remedy", "split", "--format"]
    return {name: command.output(*arguments, name, conf=CLUSTER) for name in ("html", "sql")}


def channels(colour):
    red, green, blue, alpha = [*map(float, re.findall(r"[\d.]+", colour)), 1][:4]
    return [red / 255, green / 255, blue / 255], alpha


def luminance(layers):
    """Of colours that are laid over each other, the top one first, as WCAG defines it."""
    mixed = [1, 1, 1]
    for colour, alpha in map(channels, reversed(layers)):
        mixed = [alpha * over + (1 - alpha) * under for over, under in zip(colour, mixed, strict=True)]
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in mixed)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_it_shows_the_plan(browser, shop, report):
    browser.open(report)
    plan, text = shop.plan(FULL_JOIN), browser.text()
    (join,) = plan["shuffles"]
    rejected = [each["remedy"] for each in join["rejected"]]
    for part in [plan["verdict"], "FULL JOIN users u", join["title"], join["remedy"], *rejected]:
        assert part in text
    assert "unskew" in browser.driver.title
    charts = browser.find("svg")
    assert len(charts) >= 2
    assert all(chart.accessible_name and chart.size["height"] > 20 for chart in charts)


def test_it_makes_no_requests_and_its_policy_allows_none(browser, report):
    url = browser.open(report)
    assert (browser.requests(), browser.complaints()) == ([url], [])
    (policy,) = browser.find('head meta[http-equiv="Content-Security-Policy"]')
    sources = [source for rule in policy.get_attribute("content").split(";") for source in rule.split()[1:]]
    assert "default-src 'none'" in policy.get_attribute("content")
    assert [source for source in sources if not re.fullmatch("'none'|'unsafe-inline'|'sha.*'|data:", source)] == []


def test_the_keyboard_reaches_the_button_and_copies_the_script(browser, shop, report):
    browser.open(report)
    for _ in range(50):
        browser.press(Keys.TAB)
        focused = browser.driver.switch_to.active_element
        assert focused.value_of_css_property("outline-style") != "none", focused.tag_name
        if focused.get_attribute("id") == "copy":
            break
    assert focused.accessible_name.startswith("Copy")
    assert browser.copy(lambda: browser.press(Keys.ENTER)) == shop.printed(FULL_JOIN, "--format", "sql")


def test_a_mark_in_the_query_opens_its_shuffle(browser, shop):
    browser.open(shop.printed(EVEN_JOIN, "--format", "html"))
    browser.evaluate("document.querySelector('details').open = false")
    (mark,) = browser.find(".marked a")
    mark.send_keys(Keys.ENTER)
    assert len(browser.find("details[open]")) == 1
    assert "join of events and users" in browser.driver.switch_to.active_element.text


def test_the_button_works_in_a_notebook(browser, shop):
    plan = unskew.plan(FULL_JOIN + "-- In a notebook\n", data=shop.folder, conf=CLUSTER)
    browser.open(f'<!doctype html><meta charset="utf-8">{plan._repr_html_()}')
    assert browser.evaluate("return document.querySelector('iframe').contentDocument") is None
    browser.driver.switch_to.frame(0)
    (button,) = browser.find("#copy")
    assert browser.copy(lambda: button.send_keys(Keys.ENTER)) == plan.render("sql")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_legible(browser, report, scheme):
    browser.open(report, scheme)
    pieces = browser.evaluate(COLOURS)
    assert (luminance(pieces[0][2]) > 0.5) == (scheme == "light")
    faint = []
    for text, colour, behind in pieces:
        darker, lighter = sorted([luminance([colour, *behind]), luminance(behind)])
        if (lighter + 0.05) / (darker + 0.05) < 4.5:
            faint.append((text, colour))
    assert faint == []


def test_the_diff_can_be_read_without_colour(browser, shop, report):
    browser.open(report)
    changed = re.findall(r"^[+-](?![+-]).*", shop.printed(FULL_JOIN, "--format", "diff"), re.MULTILINE)
    assert changed
    assert [line for line in changed if line not in browser.text()] == []


def test_keys_and_sql_stay_text(browser, awkward):
    url = browser.open(awkward["html"])
    assert browser.find("evil, .evil") == []
    assert (browser.requests(), browser.complaints()) == ([url], [])
    text = browser.text()
    for part in [*hostile.KEYS[:2], hostile.COLUMN, hostile.FILE, *hostile.SQL.splitlines()]:
        assert part in text
    assert browser.copy(browser.find("#copy")[0].click) == awkward["sql"]


def test_a_phone_does_not_scroll_sideways(browser, report, awkward):
    for html in (report, awkward["html"]):
        browser.open(html, width=360)
        assert browser.evaluate("return document.documentElement.scrollWidth") == 360


def test_masked_keys_are_nowhere_in_the_file(browser, lake):
    query = hostile.fill(lake, ["alice"])
    html = command.output("plan", query, "--data", lake.folder, "--mask-keys", "--format", "html", conf=CLUSTER)
    assert "alice" not in html
    assert "widewide" not in html
    browser.open(html)
    assert "<key 1>" in browser.text()
    assert (browser.find("#copy"), browser.complaints()) == ([], [])


@pytest.mark.parametrize("sql", [EVEN_JOIN, "SELECT 1", "SELECT * FROM events DISTRIBUTE BY my_udf(id)"])
def test_a_query_without_advice_has_a_page_too(browser, shop, sql):
    html = shop.printed(sql, "--format", "html")
    browser.open(html)
    assert shop.plan(sql)["verdict"].replace("`", "") in browser.text().replace("`", "")
    assert (browser.complaints(), re.findall(r"\bNaN\b|\binf\b", html)) == ([], [])
