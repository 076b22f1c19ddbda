"""What `fit` chooses, says and writes."""

import os
import re
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from minigraph.models.commands import report

MARKUP = "<script>alert(1)</script> & $x^{$ [bold] \x1b[31m"


def test_it_says_which_model_and_which_class(run, write, shop):
    done = run("fit", write(shop), "--target", "bought")
    assert "Chose logistic regression, as 'bought' has 2 classes. 'Yes' counts as 1, and 'No' as 0." in done.out
    assert re.search(r"^city\[Leeds\] +-?\d", done.out, re.MULTILINE)


def test_a_numeric_target_gets_least_squares(fit, shop):
    result = fit(shop, "--features", "change", "--degree", "2", target="income")
    assert result["model"] == "linear"
    assert list(result["estimates"].values()) == pytest.approx(np.polyfit(shop.change, shop.income, 2)[::-1])


@pytest.mark.parametrize(
    ("labels", "classes"), [((2, 10), ["2", "10"]), ((0.0, 1.0), ["0", "1"]), (("no", "Yes"), ["no", "Yes"])]
)
def test_the_later_of_two_values_counts_as_one(fit, shop, labels, classes):
    result = fit(shop.assign(bought=np.where(shop.bought == "No", *labels)))
    assert result["classes"] == classes
    assert result["estimates"] == pytest.approx(fit(shop)["estimates"])


def test_the_model_can_be_chosen(fit, refusal, shop):
    shop["stars"] = shop.income % 3
    assert fit(shop, target="stars")["model"] == "linear"
    for choice in (["--model", "logistic"], ["--categorical", "stars"]):
        assert [term["class"] for term in fit(shop, "--features", "change", *choice, target="stars")["terms"]] == [
            *"1122"
        ]
    assert fit(shop.assign(bought=shop.stars % 2), "--model", "linear")["model"] == "linear"
    assert "column 'bought'" in refusal(shop, "--model", "linear")
    assert "too many to be classes" in refusal(shop, "--model", "logistic", target="change")


def test_numbers_can_be_categories(fit, shop):
    shop["size"] = np.resize(["10", "2", "1", "2.0"], 80)
    assert [*fit(shop, "--features", "size", "--categorical", "size")["estimates"]] == [
        "intercept",
        "size[2]",
        "size[10]",
    ]


def test_identifiers_are_never_expanded_unasked(fit, refusal, shop):
    shop["who"] = [f"person {k // 3}" for k in range(80)]
    result = fit(shop)
    assert len(result["terms"]) == 5
    assert any(note.startswith("Left out 'who'") for note in result["notes"])
    assert "--categorical 'who'" in refusal(shop, "--features", "who")
    assert len(fit(shop, "--features", "who", "--categorical", "who", "--l2", "1")["terms"]) == 27


def test_a_feature_may_count_the_rows(fit):
    assert fit("x,y\n1,3\n2,5\n3,7\n4,9\n", target="y")["estimates"] == pytest.approx({"intercept": 1, "x": 2})


def test_columns_are_named_freely(fit, shop):
    shop = shop.rename(columns={"change": "Change, %", "income": "Net Income"})
    named = fit(shop, "--features", "Change, %", "--features", "net_income , CITY", target="Bought")
    assert named["estimates"] == pytest.approx(fit(shop)["estimates"], rel=1e-12)
    assert [*fit(shop, "--ignore", "city,net income")["estimates"]] == ["intercept", "Change, %"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--features", "incmoe"], "Did you mean 'income'?"),
        (["--categorical", "sity"], "Did you mean 'city'?"),
        (["--features", "bought"], "is the target"),
        (["--features", ","], "names no column"),
        (["--features", "change", "--categorical", "city"], "not among the features"),
        (["--ignore", "change,income,city"], "No column is left"),
        (["--degree", "0"], "--degree"),
        (["--l2", "inf"], "l2 must be"),
        (["--solver", "exact"], "solver must be one of auto, newton"),
        (["--delimiter", "ab"], "one character"),
        (["--decimal", "x"], "a point or a comma"),
        (["--sheet", "May"], "is for workbooks"),
        (["--save", "data.csv"], "would replace"),
        (["--save", "out", "--report", "./out"], "would replace"),
        (["--save", "nowhere/model.json"], "no folder"),
        (["--report", "."], "not an ordinary file"),
    ],
)
def test_bad_options_get_their_cause(refusal, shop, args, cause):
    assert cause in refusal(shop, *args)


def test_a_target_that_never_varies(refusal, shop):
    assert "is 'No' in every row" in refusal(shop.assign(bought="No"))


def test_too_large_a_design_is_refused_by_its_limit(refusal):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 31))).add_prefix("x")
    assert "the limit is 10,000" in refusal(table, "--degree", "50", target="x0")


def test_thousands_of_terms_on_a_few_rows_are_refused_at_once(refusal):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 4))).add_prefix("x")
    assert "40 rows cannot determine 5,456 terms" in refusal(table, "--degree", "30", target="x0")


def test_too_many_rows_for_the_terms_are_refused_by_their_limit(refusal):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (120_000, 5))).add_prefix("x")
    assert "8,855 coefficients is over the limit of 1,000,000,000" in refusal(table, "--degree", "19", target="x0")


def test_json_has_null_and_a_reason_for_what_is_not_finite(fit, shop):
    shop = shop.assign(twice=2 * shop.change, coupon=(shop.bought == "Yes") * (shop.income % 4 == 0) * 1)
    terms = {term["term"]: term for term in fit(shop)["terms"]}
    assert terms["twice"]["estimate"] is terms["coupon"]["estimate"] is None
    assert "redundant" in terms["twice"]["note"]
    assert "separated" in terms["coupon"]["note"]
    assert [*terms["change"]] == ["term", "estimate", "std_error", "statistic", "p_value", "ci_low", "ci_high"]


def test_a_failed_save_leaves_the_old_model(refusal, shop, write, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    write("old", "model.json")
    for rename in ("rename", "replace"):
        monkeypatch.setattr(os, rename, full_disk)
    assert "No space left" in refusal(shop, "--save", "model.json")
    assert (tmp_path / "model.json").read_text() == "old"
    assert sorted(os.listdir()) == ["data.csv", "model.json"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("target", "plots"), [("bought", 6), ("city", 6), ("income", 4)])
def test_the_report_is_self_contained_and_text_stays_text(run, write, shop, tmp_path, target, plots):
    shop = shop.rename(columns={"change": MARKUP}).replace({"Leeds": "東京" + MARKUP})
    done = run("fit", write(shop), "--target", target, "--report", "report.html")
    assert done.status == 0
    assert "[bold]" in done.out
    assert "\x1b" not in done.out + done.err
    page = Page(tmp_path / "report.html")
    assert {"table", "svg"} <= page.tags
    assert "script" not in page.tags
    assert "<script>alert(1)</script> & $x^{$" in page.text
    images = [b64decode(link.removeprefix("data:image/svg+xml;base64,"), validate=True) for link in page.links]
    assert len(images) == plots
    assert any("$x^{$" in "".join(ElementTree.fromstring(image).itertext()) for image in images)


def test_a_report_needs_no_numeric_column(fit, shop, tmp_path):
    fit(shop, "--features", "city", "--report", "report.html")
    assert "Residuals" in Page(tmp_path / "report.html").text


def test_the_report_plots_the_columns_that_matter_most(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_image", lambda _: "")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(6000, 8))).add_prefix("x").assign(g=rng.choice(["a", "b", "b"], 6000))
    table["y"] = table.x7 * 3 + (table.g == "a") * 4 + table.x6
    fit(table.assign(x6=table.x6 / 1000).round(6), "--report", "report.html", target="y")
    text = Page(tmp_path / "report.html").text
    assert re.findall(r"The fit (?:along|by) (\w+)", text)[:3] == ["x7", "g", "x6"]
    assert "all 6,000 rows. The plots show a random sample of 5,000." in text
    assert "Of 9 columns, these are the 6" in text
    assert "g\xa0=\xa0b;" in text
    assert "separated" not in text


def test_the_reports_graph_is_explained_by_its_summary(fit, shop, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_image", lambda _: "")
    estimate = fit(shop, "--features", "change", "--report", "report.html", target="city")["terms"][1]["estimate"]
    graph = Page(tmp_path / "report.html").text.partition("The cost as a graph")[2]
    assert "zeros for the reference, Köln" in graph
    assert any(float(x) == pytest.approx(abs(estimate), rel=5e-3) for x in re.findall(r"\d\.\d+", graph))
    fit(shop.assign(bought=shop.change > 0), "--report", "report.html")
    assert "J has no minimum" in Page(tmp_path / "report.html").text


def test_progress_shows_on_a_terminal(write, shop, tmp_path):
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-c", "from minigraph.cli import main; main()", "fit", write(shop), "--target", "bought"]
    pipes = {"stdout": subprocess.PIPE, "stderr": terminal}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, check=True, **pipes)
    shown = os.read(screen, 100_000)
    os.close(screen), os.close(terminal)
    assert b"Reading" in shown
    assert b"Reading" not in done.stdout
