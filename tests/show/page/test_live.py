"""The live page, in a real browser, against Python."""

import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from pictures import PHONE, boxes, legible, shown, squeezed
from scipy import special

import minigraph as mg
from minigraph import tree
from minigraph.compiler.frontend.lowering import lower_graph
from minigraph.ops import as_node, placeholder
from minigraph.show.notation.numbers import decimal
from minigraph.show.page.bundling import bundle
from minigraph.show.page.javascript import as_javascript

BOXES = """() => [...document.querySelectorAll(".node")].map((box) =>
    [...box.querySelectorAll("text")].map((text) => text.textContent).join(""))"""


def on_page(page):
    return sorted(squeezed(text).replace("fromastableform", "") for text in page.evaluate(BOXES))


def in_python(node):
    return sorted(squeezed(label).replace("fromastableform", "") for label in boxes(node))


def field(page, label):
    return page.get_by_label(label, exact=True)


def test_every_number_follows_the_inputs_out_to_the_tails(opened, logistic):
    page = opened(logistic())
    for b, y in [(-1.5, 0), (800, 0), (800, 1), (-800, 1), (-800, 0), (40, 0), (0.5, 0.25)]:
        field(page, "b").fill(str(b))
        field(page, "y").fill(str(y))
        assert on_page(page) == in_python(logistic(b, y)), (b, y)
    assert page.text_content("#count") == "10 / 10"


def test_equations_and_remarks_follow_too(opened, logistic):
    page = opened(logistic(), address="step=7&b=-1.25&y=0")
    assert page.inner_text("section:visible").count("stable") == 0
    assert "=a−y=1.368×0.1966=0.2689" in shown(page)
    field(page, "b").fill("800")
    assert "×" not in shown(page)
    assert "a stable form gave this number directly" in page.inner_text("section:visible")
    page.evaluate("modules.steps.go(3)")
    assert "The stable form" in page.inner_text("section:visible")
    assert "wouldgive−∞" in shown(page)
    assert "fromastableform" in legible(page, ".node.active")


def softmax(W, Y=((0, 1), (1, 0), (1, 0), (0, 1), (1, 0))):
    X, Y = mg.constant(np.arange(15.0).reshape(5, 3) / 9, "X"), mg.constant(Y, "Y")
    P = mg.softmax((X @ mg.Node(W, "W")).named("Z")).named("P")
    return (-mg.mean(mg.sum(Y * mg.log(P), axis=1))).named("J")


def test_small_arrays_are_live_and_a_formula_says_when_it_stops_holding(opened):
    W = np.eye(3, 2)
    page = opened(softmax(W), address="step=7")
    field(page, "W[2, 1]").fill("-30")
    field(page, "Slide W").fill("1.5")
    W[2, 1] = 1.5
    assert on_page(page) == in_python(softmax(W))
    assert "no longer" not in page.inner_text("section:visible")
    page.click("summary:has-text('Y')")
    field(page, "Y[0, 0]").fill("1")
    assert "no longer" in page.inner_text("section:visible")


def test_closed_calls_and_their_open_views_are_live(opened, layers):
    root, weights, network = layers
    page = opened(root, address="step=99&inputs0=-3")
    moved = mg.record(network)(weights, [-3.0, 2.0])
    assert on_page(page) == in_python(moved)
    page.locator(".node[role=button]").first.click()
    assert squeezed(decimal(np.tanh(np.dot(weights[0][0], [-3, 2])))) in legible(page, ".node")


def test_a_long_lesson_never_shows_a_stale_step(opened):
    h = mg.Node(1.0, "x")
    for k in range(12):
        h = (h + 1).named(f"h{k}")
    page = opened(h, address="step=2")
    script = """() => {
        const x = document.querySelector("#inputs [type=text]");
        x.value = 50; x.oninput(); modules.steps.go(5);
        return modules.steps.sections()[5].textContent;
    }"""
    assert page.evaluate(script).endswith("=55")


def test_numbers_stay_within_restyled_boxes(opened):
    picture = mg.draw(2 * mg.Node(1.0, "x"))
    picture.graph.node_attr["shape"] = "ellipse"
    page = opened(picture.html(), address="x=-1.234e-100&step=9")
    outline, number = (page.locator(f"#n0 {part}").first.bounding_box() for part in ("ellipse", "[data-room]"))
    assert outline["x"] < number["x"] < number["x"] + number["width"] < outline["x"] + outline["width"]


def test_the_colours_follow(opened, recurrent):
    page = opened(recurrent(10), address="step=99")
    colours = "[...document.querySelectorAll('.strip')].map((piece) => piece.getAttribute('fill'))"
    assert len(set(page.evaluate(colours))) > 2
    page.evaluate(f"location.hash = 'W={','.join(map(str, np.eye(5).flat))}'")
    page.wait_for_function(f"new Set({colours}).size === 1")


def test_a_nan_is_marked_where_it_begins_and_only_while_it_does(opened):
    x = mg.Node(4.0, "x")
    page = opened((2 * mg.sqrt((x - 3).named("u")).named("v")).named("f"))
    for value, mark in [("1", "NaNbeganhere,atsqrt"), ("3", "∞inthegradientbeganhere,atsqrt")]:
        field(page, "x").fill(value)
        assert legible(page, ".node.faulty").startswith("v=")
        assert legible(page, ".node.faulty").endswith(mark)
        assert page.is_disabled("#descend")
    field(page, "x").fill("7")
    assert page.locator(".faulty").count() == 0


def test_descent_takes_pythons_steps_and_the_address_shares_them(opened, logistic):
    def loss(w):
        return mg.softplus(-(2 * w[0] + 3 * w[1] + w[2]))

    html, w = mg.draw(logistic()).html(), np.array([0.5, -0.25, 0.5])
    page = opened(html)
    start = on_page(page)
    page.fill("#rate", "0.5")
    for _ in range(3):
        page.click("#descend")
        w = w - 0.5 * mg.grad(loss)(w)
    assert page.text_content("#progress") == f"Loss 0.3869 → {decimal(loss(w))} in 3 steps"
    assert len(page.get_attribute("#losses polyline", "points").split()) == 4
    page.wait_for_timeout(300)  # for the address to catch up
    address, seen = urlsplit(page.url).fragment, on_page(page)
    assert [float(parse_qs(address)[name][0]) for name in ("w1", "w2", "b")] == pytest.approx(w, rel=1e-12)
    page = opened(html, address=address)
    assert (on_page(page), page.input_value("#rate"), page.text_content("#count")) == (seen, "0.5", "10 / 10")
    page.click("#run")
    page.get_by_text(re.compile(r"in \d\d+ steps")).wait_for()
    page.click("#reset")
    assert (on_page(page), page.text_content("#run")) == (start, "Run")


def test_descent_stops_before_it_overflows(opened):
    page = opened(mg.Node(1e100, "x") ** 2, address="rate=1e90")
    page.click("#run")
    page.get_by_text("try a smaller α").wait_for()
    assert page.text_content("#run") == "Run"
    assert "NaN" not in "".join(on_page(page))


def test_a_spoiled_address_and_half_typed_numbers_change_nothing(opened):
    f = (mg.Node(2.0, "step") * mg.Node(3.0, "a&b=c")).named("f")
    page = opened(f, address="step=x&view=9&step_=1,2&a%26b%3Dc=<b>&rate=")
    field(page, "step").fill("")
    assert on_page(page) == in_python(f)
    field(page, "a&b=c").click()
    for key in "End", "0":  # keys that step and zoom outside a field
        field(page, "a&b=c").press(key)
    page.wait_for_timeout(300)
    assert parse_qs(urlsplit(page.url).fragment)["a&b=c"] == ["30"]


def test_an_index_stays_whole(opened):
    page = opened(mg.sum(mg.Node([1.0, 20, 300], "x")[mg.constant([0, 1], "i")]).named("f"))
    for typed, problem in ("1.8", "whole number"), ("3", "from 0 to 2"), ("2", ""):
        field(page, "i[0]").fill(typed)
        assert problem in page.text_content("#problem")
    assert [field(page, "Slide i").get_attribute(end) for end in ("min", "max")] == ["0", "2"]
    assert page.text_content("#progress") == "Loss 320"


def test_a_phone_shows_the_picture_while_an_input_is_changed(opened, logistic):
    page = opened(logistic(), PHONE)
    page.click("#descend")
    assert page.locator("#stage").bounding_box()["y"] == 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]


def test_a_notebook_gets_the_live_page_with_every_number_showing(opened, logistic):
    frame = opened("<link rel=icon href=data:,>" + mg.draw(logistic())._repr_html_()).frame_locator("iframe")
    assert frame.locator("#count").text_content() == "10 / 10"
    frame.get_by_label("b", exact=True).fill("800")
    assert frame.locator("#progress").text_content() == "Loss 0"


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda x: mg.sum(x * mg.Node(np.ones(501))), "its variables hold 502 numbers, and the limit is 500"),
        (lambda x: sum([x] * 2001), "it has 2,001 ops, and the limit is 2,000"),
        (lambda x: mg.sum(mg.broadcast_to(x, (1000, 1000))), "its steps compute 1,000,001 numbers"),
        (mg.Elementwise("bessel", lambda x: special.j0(x), lambda out, x: x), "bessel has no JavaScript form"),
        (mg.Elementwise("mine", lambda x: x, lambda out, x: float(x)), "mine works only on numbers"),
    ],
)
def test_a_page_that_is_not_live_says_why(build, reason):
    html = mg.draw(build(mg.Node(0.5, "x"))).html()
    assert reason in html
    assert '"isLive":false' in html


def test_numbers_are_rounded_as_in_python(opened, logistic):
    rng = np.random.default_rng(0)
    ties = [k / 2**p for k in range(1, 400, 7) for p in range(0, 9)] + [10000.5, 10001.5, 9999.5, 9999999.5, 99.995]
    numbers = [*ties, *(rng.normal(size=500) * 10.0 ** rng.integers(-9, 9, 500)), 0, 1e-4, 1e7, 5e-324, 1e308, -np.inf]
    page = opened(logistic())
    for digits in 2, 3, 4:
        written = page.evaluate(
            f"(xs) => xs.map((x) => modules.decimals.decimal(x, {digits}))", list(map(float, numbers))
        )
        assert written == [decimal(x, digits) for x in numbers]


ON_ARRAYS = [
    lambda A, v: v[A.argmax(1)].sum() * v[A.argmin(0)] + A.ravel()[A.argmax()],
    lambda A, v: A[1:, ::-2] * A.T[::2, :2] + A[[0, -1, 0], [1, 2, 1]].sum() + A[[2, 2]].sum(),
    lambda A, v: mg.cumsum(mg.concatenate([A, A[:, :1] ** 2], 1), 0) * mg.cumsum(A, 1).max(1, keepdims=True),
    lambda A, v: mg.stack([A, -A]) @ A.T @ (A @ v) + (v[:3] @ mg.stack([A, A * A]) @ v)[:, None],
    lambda A, v: mg.softmax(A * 500) * mg.logsumexp(A, 0) + mg.std(A, 1, keepdims=True) * A.min() + mg.prod(v),
    lambda A, v: mg.where((A > 0) & ~(v <= -1) | (v == A), mg.log(A), mg.relu(v)) + mg.clip(A, -0.5, 0.5),
    lambda A, v: abs(A) ** v + mg.tanh(A) * mg.cos(v) / mg.norm(v) - mg.logaddexp(A, v) * mg.expm1(mg.minimum(A, v)),
]


@pytest.mark.parametrize("f", ON_ARRAYS)
def test_the_printed_program_agrees_with_backprop(tab, f):
    rng = np.random.default_rng(0)
    A, v = rng.normal(size=(3, 4)), rng.normal(size=4)
    both = mg.value_and_grad(lambda A, v: mg.sum(mg.sin(f(A, v))), (0, 1))
    arguments = [placeholder(x.shape, x.dtype) for x in (A, v)]
    program = as_javascript(lower_graph(arguments, list(map(as_node, tree.leaves(both(*arguments)))))[0], range(3))
    script = f"""(given) => {{
        const program = {program};
        {bundle("point")}
        return [0, 1, 2].map((slot) => [...new modules.point.Point(given).read(slot)]);
    }}"""
    value, slopes = both(A, v)
    for got, want in zip(tab.evaluate(script, [A.ravel().tolist(), v.tolist()]), [value, *slopes], strict=True):
        np.testing.assert_allclose(got, np.ravel(want), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("typed", "value"), [("0,7", 0.7), ("1/3", 1 / 3), ("−2", -2), (" - 1,5e−3", -0.0015), ("0.99999", 0.99999)]
)
def test_a_field_reads_what_people_type_and_keeps_it(opened, typed, value):
    page = opened(mg.Node(5.0, "x") * 1000)
    field(page, "x").fill(typed)
    assert page.text_content("#progress") == f"Loss {decimal(1000 * value)}"
    field(page, "x").blur()
    assert field(page, "x").input_value() == (str(value) if len(str(value)) <= 8 else "≈0.333")


@pytest.mark.parametrize("typed", ["1,000", "1.2.3", "two", "1/"])
def test_a_field_says_what_it_cannot_read(opened, typed):
    page = opened(mg.Node(5.0, "x") * 2)
    field(page, "x").fill(typed)
    assert (page.text_content("#progress"), page.is_visible("#problem")) == ("Loss 10", True)


def test_a_link_keeps_an_array_that_holds_a_nan(opened):
    html = mg.draw(mg.sum(mg.Node([np.nan, 2.0], "x")[1:])).html()
    page = opened(html)
    field(page, "x[1]").fill("7")
    page.wait_for_timeout(300)
    assert opened(html, address=urlsplit(page.url).fragment).text_content("#progress") == "Loss 7"


def test_an_overflow_is_a_word(opened, logistic):
    assert "=overflow" in shown(opened(logistic(), address="step=6&b=800&y=0"))


@pytest.mark.parametrize("x", [1.0, 3.0])
def test_a_nan_in_the_gradient_is_marked_as_explain_marks_it(opened, x):
    def loss(w, x):
        z = w @ np.array([1.0, 2.0]) * x
        fit = (z - 1) ** 2
        penalty = np.sqrt(np.sum(w**2))
        J = fit + penalty
        return J

    page, there = opened(mg.record(loss)(np.zeros(2), 1.0), address=f"step=99&x={x}"), mg.record(loss)(np.zeros(2), x)
    words = "NaN in the gradient began here, at sqrt"
    assert words in str(mg.explain(there))
    assert page.locator(".faulty").count() == 1
    assert legible(page, ".faulty").startswith("penalty=")
    assert legible(page, ".faulty").endswith(squeezed(words))


def test_a_long_name_leaves_the_descent_panel_whole(opened):
    page = opened(mg.Node(1.0, "a_very_long_name_for_a_variable_" * 2) ** 2)
    panel, rate = (page.locator(part).bounding_box() for part in ("#panel", "#rate"))
    assert rate["width"] > 40
    assert rate["x"] + rate["width"] < panel["x"] + panel["width"]


def test_space_opens_the_array_that_has_the_focus(opened):
    page = opened(mg.sum(mg.Node(np.ones(9), "x")))
    page.focus("summary")
    page.keyboard.press("Space")
    assert (field(page, "x[8]").is_visible(), page.text_content("#play")) == (True, "Play")


def test_a_gradient_that_is_too_small_on_the_way_still_arrives(opened):
    def f(x, size):
        return (mg.constant(size, "k") * (1 / np.cosh(mg.Node(x, "x")))).named("f")

    page = opened(f(1.0, 1.0))
    for x, size in [(400.0, 1.0), (600.0, 1e30), (2.0, 1e30)]:
        field(page, "x").fill(str(x))
        field(page, "k").fill(str(size))
        assert on_page(page) == in_python(f(x, size)), (x, size)


def test_a_huge_gradient_costs_its_neighbour_no_digits(opened):
    root = np.sum(mg.constant([1e300, 1], "k") * (1 / np.cosh(mg.Node([0.5, 400], "x"))).named("s")).named("f")
    assert on_page(opened(root)) == in_python(root)
