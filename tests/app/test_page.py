"""`diff --html`, in headless Chromium."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from app.sample import edit
from end_to_end.waves import RULES, make_waves
from harness import memshift


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


def open_review(browser, root, *arguments):
    page = root.parent / "review.html"
    outcome = memshift(root, "diff", "--html", page, *arguments)
    assert outcome.status in (1, 3), outcome.text
    browser.get(page.as_uri())
    return browser.find_element(By.TAG_NAME, "body")


def count(browser, selector):
    return browser.execute_script("return document.querySelectorAll(arguments[0]).length", selector)


def test_source_text_and_file_names_stay_text(browser, root):
    comment = "/* <script>document.title = 'run'</script> <img src=x> */"
    edit(root / "wave.c", "    return w;", f"    return w; {comment}")
    edit(root / "wave.c", "sizeof(double));", f"sizeof(double)); {comment}")
    (root / "wave.c").rename(root / "<script>a&b.c")
    body = open_review(browser, root, "--all-arrays")
    assert comment in body.text
    assert "<script>a&b.c:6" in body.text
    assert browser.title == "memshift review: project"
    assert (count(browser, "script"), count(browser, "img, link, [src], [href]")) == (1, 0)
    assert browser.get_log("browser") == []


def test_it_shows_reasons_blockers_and_verification(browser, root):
    edit(root / "main.c", "    free(l);", "    fgets((char *)l, 40, stdin);\n    free(l);")
    body = open_review(browser, root, "--all-arrays", "--verify")
    for words in ("frees the array with its header", "written-whole", "Remedy.", "2 units"):
        assert words in body.text
    Select(browser.find_element(By.ID, "kind")).select_by_value("blocker")
    assert "written-whole" in body.text
    assert "frees the array with its header" not in body.text


def test_thousands_of_renames_stay_folded_and_can_be_filtered(browser, tmp_path):
    body = open_review(browser, make_waves(tmp_path / "waves", sites=2500), *RULES)
    assert count(browser, ".item[data-kind=rename]") > 2000
    assert count(browser, "details[open]") == 0
    place = browser.execute_script(
        "return document.querySelector('.item[data-kind=rename] code').textContent"
    )
    browser.find_element(By.ID, "words").send_keys(place)
    assert 1 <= count(browser, ".item:not([hidden])") < 20
    assert place in body.text
