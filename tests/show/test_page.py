"""The step-through page, in a real browser."""

import shutil
import unicodedata

import pytest

import minigraph as mg

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the page of a graph. It must ask for no other file, and raise no error."""
    page, requests, errors = browser.new_page(offline=True, reduced_motion="reduce"), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    path = tmp_path / "graph.html"

    def open_page(node):
        mg.draw(node).save(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def shown(page):
    return squeezed(page.locator("section:visible").text_content())


def legible(page, selector):
    script = "texts => texts.filter(t => getComputedStyle(t).opacity === '1').map(t => t.textContent).join('')"
    return squeezed(page.eval_on_selector_all(f"{selector} text", script))


def layout(page):
    return page.eval_on_selector_all(".node text", "texts => texts.map(t => t.getBoundingClientRect().toJSON())")


def test_keys_play_both_passes_on_a_fixed_layout(opened, logistic):
    page = opened(logistic())
    start, visited = layout(page), []
    assert "0.75" not in legible(page, ".node")
    for _ in range(9):
        page.keyboard.press("ArrowRight")
        visited.append(page.text_content("#phase")[0] + legible(page, ".node.active").partition("=")[0])
        assert layout(page) == start
    assert visited == ["Fz", "Fa", "FL", "BL", "Ba", "Bz", "Bw1", "Bw2", "Bb"]
    assert page.is_disabled("#next")


def test_a_backward_step_lights_its_edge_and_shows_its_chain_rule(opened, logistic):
    page = opened(logistic())
    for _ in range(6):
        page.click("#next")
    assert legible(page, ".edge.active") == "a(1−a)"
    assert "∂L∂z=∂L∂a·∂a∂z=a−y=−1.472×0.2179=−0.3208" in shown(page)
    assert "−0.3208" in legible(page, ".node")
    page.keyboard.press("ArrowLeft")
    assert "−0.3208" not in legible(page, ".node")


def test_play_runs_to_the_end(opened, logistic):
    page = opened(logistic())
    page.clock.install()
    page.click("#play")
    assert page.text_content("#play") == "Pause"
    page.clock.run_for(60_000)
    assert (page.text_content("#count"), page.text_content("#play")) == ("10 / 10", "Play")


def test_pan_and_zoom(opened, network):
    page = opened(network)
    start = layout(page)[0]
    page.mouse.move(300, 100)
    page.mouse.down()
    page.mouse.move(350, 130)
    page.mouse.up()
    moved = layout(page)[0]
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((50, 30), abs=1)
    whole = page.get_attribute("#stage svg", "viewBox")
    page.mouse.wheel(0, -400)
    sync_api.expect(page.locator("#stage svg")).not_to_have_attribute("viewBox", whole)
    assert layout(page)[0]["width"] > 1.5 * start["width"]
    page.click("#fit")
    assert layout(page)[0] == pytest.approx(start, abs=0.1)


def test_a_tall_picture_has_the_steps_beside_it(opened, network):
    page = opened(network)
    stage, steps = (page.locator(part).bounding_box() for part in ("#stage", "footer"))
    assert stage["height"] == page.viewport_size["height"]
    assert stage["x"] + stage["width"] == pytest.approx(steps["x"])


def test_names_stay_text(opened, awkward_names):
    names = [*awkward_names, "<img src=x>", "</title><script>throw 1</script>"]
    page = opened(sum(mg.Node(1.0, name) for name in names).named(names[-1] + "!"))
    for name in names:
        assert squeezed(name) in shown(page)
        assert squeezed(name) in legible(page, ".node")
    assert page.locator("script").count() == 1
