"""Saved models, and what `predict` writes."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from minigraph.models import LinearRegression, LogisticRegression

VERSION_1 = Path(__file__).with_name("version-1.json")  # never to be written again: users hold files like it


@pytest.fixture
def predict(run, write):
    def table(content, model="model.json"):
        done = run("predict", model, write(content, "new.csv"))
        assert done.status == 0, done.err
        return pd.read_csv(io.StringIO(done.out), dtype=str, keep_default_na=False, skip_blank_lines=False)

    return table


def test_a_version_1_file_still_opens(predict):
    """Its odds of a pass are 1/3 in the east at dose 0, times 9 for each dose and times 3 in the west."""
    result = predict("site,dose\neast,0\neast,1\nWest,2\n", VERSION_1)
    assert list(result.prediction) == ["fail", "pass", "pass"]
    assert_allclose(result.probability_pass.astype(float), expit(np.log([1 / 3, 3, 81])), rtol=1e-9)


@pytest.mark.parametrize("target", ["bought", "city"])
def test_classes_get_the_estimators_probabilities(fit, predict, shop, target):
    fit(shop, "--save", "model.json", target=target)
    model = LogisticRegression().fit(X := shop.drop(columns=target), shop[target])
    result = predict(shop.iloc[:, ::-1].rename(columns=str.upper))
    assert list(result)[4:] == ["prediction", *(f"probability_{label}" for label in model.classes_)]
    assert list(result.prediction) == list(model.predict(X))
    assert_allclose(result.iloc[:, 5:].astype(float), model.predict_proba(X), rtol=1e-12)


def test_a_polynomial_far_from_zero_keeps_its_digits(fit, predict, shop):
    shop["time"] = shop.change + 1e6
    fit(shop, "--features", "time", "--degree", "4", "--save", "model.json", target="income")
    expected = LinearRegression(degree=4).fit(shop[["change"]], shop.income).predict(shop[["change"]])
    assert_allclose(predict(shop).prediction.astype(float), expected, rtol=1e-8)


def test_every_row_and_cell_is_kept_as_written(predict):
    result = predict('id,dose,site,id\n007,1.0,east,NA\n008,,east,"a,\nb"\n,,,\n\n009,0,NA\n010,0, EAST.,\n', VERSION_1)
    assert result.iloc[:, :5].to_numpy().tolist() == [
        ["007", "1.0", "east", "NA", "pass"],
        ["008", "", "east", "a,\nb", ""],
        ["", "", "", "", ""],
        ["009", "0", "NA", "", ""],
        ["010", "0", " EAST.", "", "fail"],
    ]
    assert list(result.probability_pass == "") == [False, True, True, True, False]


@pytest.mark.parametrize("content", ["x\n1.5\n\n2\n\n", 'x\n1.5\n""\n2\n', "x\n1,5\nNA\n2\n", "New\nx\n1.5\n\n2"])
def test_a_single_column_keeps_its_gaps(fit, predict, content):
    fit("x,y\n1,2\n2,4\n4,8\n", "--save", "model.json", target="y")
    assert_allclose(pd.to_numeric(predict(content).prediction), [3, np.nan, 4])


def test_spaces_and_line_breaks_within_cells_are_kept(run, write):
    done = run("predict", VERSION_1, write('note,site,dose\n  two in,east, 1\n"a\rb",east,\n'))
    rows = list(csv.reader(io.StringIO(done.out, newline="")))
    assert [row[:4] for row in rows[1:]] == [["  two in", "east", " 1", "pass"], ["a\rb", "east", "", ""]]
    assert "\r\n" not in done.out


def test_a_second_header_keeps_its_place_and_gets_no_prediction(predict):
    result = predict("dose,site\n0,east\nLater,\ndose,site\n1,east\n", VERSION_1)
    assert (list(result.dose), list(result.prediction)) == (["0", "Later", "dose", "1"], ["fail", "", "", "pass"])


def test_a_single_column_may_hold_spaces(fit, predict, shop):
    fit(shop.rename(columns={"city": "home city"}), "--features", "home city", "--save", "model.json")
    assert list(predict("home city\nNew York\nNew York\n")["home city"]) == ["New York"] * 2


@pytest.mark.parametrize(("known", "new"), [("3.1", "3.10"), ("MW", "mW"), ("AA", "Aa")])
def test_a_category_is_not_taken_for_one_like_it(fit, run, write, known, new):
    fit(f"g,y\n{known},1\n{known},3\n9,7\n9,9\n", "--categorical", "g", "--save", "model.json", target="y")
    done = run("predict", "model.json", write(f"g\n{new}\n"))
    assert done.status == 2
    assert f"never seen {new!r}. If it is {known!r}, add --merge-spellings" in done.err
    assert float(run("predict", "model.json", "data.csv", "--merge-spellings").out.split(",")[-1]) == pytest.approx(2)


def test_the_model_remembers_what_is_missing(fit, predict):
    fit("g,x,y\nEU,1,1\nEU,2,2\nNA,1,11\nNA,3,13\nEU,-99,5\n", "--missing", "-99", "--save", "model.json", target="y")
    result = predict("g,x\nNA,5\nEU,-99.0\nEU,..\n")
    assert_allclose(pd.to_numeric(result.prediction), [15, np.nan, np.nan])


def test_columns_without_names(fit, run, write):
    fit("1 3\n2 5\n4 9\n", "--no-header", "--save", "model.json", target="2")
    header, row = run("predict", "model.json", write("10\n"), "--no-header").out.split()
    assert (header, float(row.removeprefix("10,"))) == ("1,prediction", pytest.approx(21))


def test_two_features_never_share_a_column(fit, run, write, shop):
    fit(shop.rename(columns={"change": "x", "income": "X"}), "--save", "model.json")
    assert "needs both 'x' and 'X'" in run("predict", "model.json", write("x,city\n1,Leeds\n")).err


def test_the_table_that_was_fitted_can_be_predicted(fit, predict, shop):
    shop.loc[0, ["change", "city"]] = np.nan, "Hull"
    fit(shop, "--save", "model.json")
    assert list(predict(shop).prediction == "") == [True] + [False] * 79


def test_no_complete_row_is_no_error(predict):
    assert predict("site,dose\neast,\n", VERSION_1).to_numpy().tolist() == [["east", "", "", "", ""]]


def test_formulas_are_written_as_text(fit, predict, shop):
    fit(shop.replace("Yes", "=YES()"), "--save", "model.json")
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-5", "-1.5e-3", "-", "a=b"]
    result = predict(shop[:8].assign(change=9, **{"=name": cells}))
    assert list(result["'=name"]) == [*("'" + cell for cell in cells[:4]), *cells[4:]]
    assert set(result.prediction) == {"'=YES()"}


def test_the_output_file_is_what_would_be_printed(run, write, tmp_path):
    printed = run("predict", VERSION_1, write("site;dose;who\neast;0,5;Zoë\neast;;Al\n"))
    written = run("predict", VERSION_1, "data.csv", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode() == printed.out
    assert "No prediction for 1 of 2 rows, for missing cells: 1 in 'dose'." in written.err


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [
        ("site,dose\neast,1\nwets,1\n", "out.csv", "Row 3, column 'site': the model has never seen 'wets'. Did you"),
        ("site,dose\neast,one\n", "out.csv", "Row 2, column 'dose': 'one' is not a number"),
        ("site,doze\neast,1\n", "out.csv", "no column 'dose' in 'data.csv'. Did you mean 'doze'?"),
        ("site,dose,prediction\neast,1,x\n", "out.csv", "already a column 'prediction'"),
        ("site,dose\neast,1\n", "data.csv", "would replace"),
        ("site,dose\neast,1\n", "out.xlsx", "The output is CSV"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, write, tmp_path, content, output, cause):
    done = run("predict", VERSION_1, write(content), "-o", output)
    assert done.status == 2
    assert cause in done.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"data.csv": content}


def changed(**fields):
    return json.dumps(json.loads(VERSION_1.read_text()) | fields)


def with_model(**fields):
    return changed(model=json.loads(VERSION_1.read_text())["model"] | fields)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (VERSION_1.read_text()[:300], "not valid JSON"),
        (b"\x80\x04pickle", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[1]", "`format`"),
        (changed(version=2), "version 2"),
        (changed(match_case="yes"), "match_case"),
        (changed(model={}), "missing"),
        (with_model(theta=[1.0]), "`theta`"),
        (with_model(scale=[1.0, float("nan")]), "`scale`"),
        (with_model(named=False), "must have names"),
    ],
    ids=range(10),
)
def test_a_damaged_model_is_named(run, write, content, cause):
    done = run("predict", write(content, "broken.json"), write("site,dose\neast,1\n"))
    assert done.status == 2
    assert "'broken.json'" in done.err
    assert cause in done.err
