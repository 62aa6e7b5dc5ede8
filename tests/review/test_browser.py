"""The page in real Chromium."""

import re
import shutil

import pytest

from lelyc.review.page import plan_page, result_page
from review import plans

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium; see .ci/browser")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from disk, and fails if it asks for anything else or the browser complains."""
    file, page, noise = tmp_path / "page.html", browser.new_page(), []
    page.on("request", lambda asked: asked.url.startswith(file.as_uri()) or noise.append(asked.url))
    page.on("console", lambda message: noise.append(message.text))

    def visit(html, width=1100, scheme="light"):
        file.write_text(html, "utf-8")
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert noise == []


def test_a_phone_shows_what_is_destroyed_first_and_never_scrolls_sideways(visit):
    wide = "<table><tr>" + "<td>wide_cell</td>" * 40 + "</table>"
    page = visit(plan_page(plans.usual(wide)), width=320)
    assert page.get_by_role("link", name="app: update orders").bounding_box()["y"] < 400
    assert plans.SQL in page.inner_text("#step-1")
    assert page.evaluate("document.compatMode") == "CSS1Compat"
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for html in (
        plan_page(plans.hostile_plan("w" * 200)),
        result_page(plans.hostile_result("w" * 200)),
    ):
        assert visit(html, width=320).evaluate("document.documentElement.scrollWidth") == 320


def test_the_picture_has_an_arrow_for_each_step_that_feeds_another(visit):
    page = visit(plan_page(plans.usual()))
    assert page.locator("svg .arrow").count() == 2
    assert "version = 14 ← model.version" in page.text_content('svg a[href="#step-1"]')


def test_links_and_folds_work_by_keyboard(visit):
    page = visit(plan_page(plans.usual()))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "DROP COLUMN" in page.inner_text(":target")
    page.keyboard.press("Tab")
    assert "orders" in page.inner_text(":focus")
    page.keyboard.press("Enter")
    assert "DROP COLUMN" not in page.inner_text(":target")


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
    return sum(weight * p for weight, p in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_colour_is_readable(visit, scheme):
    page = visit(plan_page(plans.usual('<p class="create">a')), scheme=scheme)
    colours = page.eval_on_selector_all("body *", "all => all.map(e => getComputedStyle(e).color)")
    for selector in ("body", ".step"):
        ground = luminance(
            page.eval_on_selector(selector, "e => getComputedStyle(e).backgroundColor")
        )
        assert (ground > 0.5) == (scheme == "light")
        for colour in set(colours):
            low, high = sorted((luminance(colour), ground))
            assert (high + 0.05) / (low + 0.05) >= 4.5, colour


def test_hostile_text_and_views_add_nothing_to_the_page(visit):
    text = "".join(plans.HOSTILE) + "</div></section></main><iframe src=x></iframe><form><input>"
    for html, steps in (
        (plan_page(plans.hostile_plan(text)), 3),
        (result_page(plans.hostile_result(text)), 2),
    ):
        page = visit(html)
        assert page.locator("script, img, iframe, form, input, [onmouseover], [style]").count() == 0
        assert page.locator("main .step").count() == steps
        assert "<script>pwned()</script>" in page.inner_text("h1")
