"""Tables as people save them."""

import csv
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from minigraph.models import LogisticRegression


def text(table, **options):
    return table.to_csv(index=False, **options)


def european(table):
    return text(table, sep=";", decimal=",")


def grouped(table, mark):
    return table.assign(income=[f"{x:,}".replace(",", mark) for x in table.income])


def with_line(content, number, line):
    lines = content.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


def with_cell(table, row, column, value):
    """`row` is as a spreadsheet counts, with the header as row 1."""
    table = table.astype({column: object})
    table.loc[row - 2, column] = value
    return table


def respelled(table, column, spell):
    return table.assign(**{column: [spell(x) if k % 5 == 0 else x for k, x in enumerate(table[column])]})


def with_subtotals(table, label, last_label):
    def sums(rows, label):
        return f"{rows.change.sum():.2f},{rows.income.sum()},{label},No\n"

    parts = enumerate([table[:30], table[30:31], table[31:]])
    body = "".join(text(part, header=False) + sums(part, label.format(k)) for k, part in parts)
    return text(table[:0]) + body + sums(table, last_label)


SAVED_AS = {
    "clean": text,
    "semicolons": lambda t: text(t, sep=";"),
    "decimal commas": european,
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "tabs": lambda t: text(t, sep="\t"),
    "bars": lambda t: text(t, sep="|"),
    "bom and crlf": lambda t: text(t, lineterminator="\r\n").encode("utf-8-sig"),
    "old mac": lambda t: text(t, lineterminator="\r"),
    "utf-16": lambda t: text(t, sep="\t").encode("utf-16"),
    "windows-1252": lambda t: european(t).encode("cp1252"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "spaces around quotes": lambda t: text(t, quoting=csv.QUOTE_ALL).replace(",", " , "),
    "stray spaces": lambda t: text(t).replace(",", " , ").replace("\n", " \n"),
    "title": lambda t: "Sales, 2024\n\n" + european(t),
    "padded title": lambda t: "Sales,,,\n,,,\n" + text(t) + ",,,\n",
    "the target as title": lambda t: "bought\n" + text(t),
    "export details": lambda t: "Exported:,today\nRows:,80\n" + text(t),
    "group names": lambda t: "Money,,Person,\n" + text(t),
    "sep line": lambda t: "sep=;\n" + european(t),
    "code fence": lambda t: f"```csv\n{text(t)}```\n",
    "empty rows": lambda t: with_line(with_line(text(t), 5, ""), 9, " , ,,") + "\n  \n",
    "trailing delimiters": lambda t: text(t).replace("\n", ",\n"),
    "unnamed row numbers": lambda t: t.to_csv(),
    "named row numbers": lambda t: t.to_csv(index_label="Row"),
    "row numbers saved twice": lambda t: t.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "row numbers from R": lambda t: t.to_csv(index_label=False),
    "shuffled ids": lambda t: text(t.assign(CustomerId=np.arange(80) * 37 % 101)),
    "dates": lambda t: text(t.assign(date=pd.date_range("2024-01-01", periods=80).strftime("%d.%m.%Y"))),
    "dates as serial numbers": lambda t: text(t.assign(date=range(45292, 45372))),
    "total": lambda t: text(t) + f"Total,{t.income.sum()},,\n",
    "the header again": lambda t: text(t[:30]) + ",,,\nSecond shop,,,\n\n" + text(t[30:]),
    "a title of two cells": lambda t: text(t[:30]) + "Shop:,Second,,\n" + text(t[30:]),
    "files joined": lambda t: b"".join(text(x, quoting=csv.QUOTE_ALL).encode("utf-8-sig") for x in (t[:9], t[9:])),
    "runs of spaces": lambda t: t.replace("New York", '"New York"').to_string(index=False),
    "spaces from R": lambda t: t.set_axis(t.index + 1).to_csv(sep=" ", index_label=False),
    "a column of stray commas": lambda t: european(t.assign(**{",,": np.resize(["", ",", ",,"], 80)})),
    "a remark between rows": lambda t: with_line(text(t), 9, "Closed for a week,,,"),
    "percent signs": lambda t: text(t.assign(change=[f"{x}%" for x in t.change])),
    "percent signs in French": lambda t: european(t.assign(change=[f"{x}\u202f%".replace(".", ",") for x in t.change])),
    "brackets": lambda t: text(t.assign(change=[f"({-x})" if x < 0 else x for x in t.change])),
    "subtotals": lambda t: with_subtotals(t, "Week {} Total", "Grand Total"),
    "subtotals and a total alike": lambda t: with_subtotals(t, "Total", "Total"),
    "row numbers from readr": lambda t: t.to_csv(index_label="...1"),
    "rowid": lambda t: t.to_csv(index_label="rowid"),
    "sums with no label": lambda t: text(t) + f"{t.change.sum():.2f},{t.income.sum()},,\n",
    "comments": lambda t: "# change, income and bought\n" + with_line(text(t), 9, "# 1,2,Leeds,No") + "#end\n",
    "marks of footnotes": lambda t: text(t.assign(change=[f"{x}*" if x > 1 else x for x in t.change])),
    "footnotes under names": lambda t: text(t[["city", "change", "income", "bought"]]) + "* estimated,,,\nSee below\n",
    "a word beyond the last column": lambda t: text(t[["bought", "change", "city", "income"]])[:-1] + ",Provisional\n",
    "times": lambda t: european(t.assign(time=np.resize([f"{k}.00.00" for k in range(24)], 80))),
    "footnote": lambda t: text(t) + ",,,\nSource: the till,,,\n",
    "letter case": lambda t: text(respelled(respelled(t, "bought", str.lower), "city", str.upper)),
    "separate accents": lambda t: text(respelled(t, "city", lambda x: x.replace("ö", "o\u0308"))),
    "no-break spaces": lambda t: text(respelled(t, "city", lambda x: x.replace(" ", "\u00a0") + "\u00a0")),
    "exponents": lambda t: text(t, float_format="%.6E"),
    "minus signs": lambda t: text(t).replace("-", "−"),
    "thousands commas": lambda t: text(grouped(t, ",")),
    "thousands points": lambda t: european(grouped(t, ".")),
    "thousands spaces": lambda t: european(grouped(t, "\u00a0")),
    "currency": lambda t: text(t.assign(income=[f"${x:,.2f}" for x in t.income])),
}


@pytest.fixture(scope="module")
def expected(pristine_shop):
    estimates = LogisticRegression().fit(pristine_shop.iloc[:, :3], pristine_shop.bought).summary().table["estimate"]
    return pytest.approx(estimates.to_dict(), rel=1e-9)


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_same_table_gives_the_same_fit(fit, shop, expected, form):
    result = fit(SAVED_AS[form](shop))
    assert result["estimates"] == expected
    assert (result["rows_used"], result["rows_dropped"]) == (80, 0)


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return path


def test_the_table_is_found_within_a_workbook(fit, shop, expected, tmp_path):
    result = fit(workbook(tmp_path / "shop.XLSX", Notes=pd.DataFrame({"About": ["A survey"]}), Data=shop))
    assert result["estimates"] == expected
    assert "Read sheet 'Data'." in result["notes"]


def test_two_sheets_with_the_columns_need_a_choice(fit, refusal, shop, tmp_path):
    path = workbook(tmp_path / "shop.xlsx", May=shop, June=shop[:50])
    assert re.search("'May'.*'June'.*--sheet", refusal(path))
    assert fit(path, "--sheet", "June")["rows_used"] == 50
    assert "no sheet 'July'" in refusal(path, "--sheet", "July")


def test_a_spreadsheet_error_is_named_by_its_row_on_the_sheet(refusal, shop, tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "shop.xlsx", Data=shop))
    book.active["C9"] = "#DIV/0!"
    book.save(path)
    assert "Row 9, column 'income': '#DIV/0!'" in refusal(path)


def test_decimal_applies_to_text_in_a_workbook_and_not_to_its_numbers(fit, shop, tmp_path):
    shop = shop.assign(change=(shop.change + 0.001).round(3))
    path = workbook(tmp_path / "shop.xlsx", Data=grouped(shop, "."))
    assert fit(path, "--decimal", ",")["estimates"] == pytest.approx(fit(shop)["estimates"])


def test_another_code_page_is_read_when_named(fit, refusal, shop):
    content = text(shop.drop(columns="city").rename(columns={"bought": "купил"})).encode("cp1251")
    assert "--encoding" in refusal(content, target="купил")
    assert fit(content, "--encoding", "cp1251", target="купил")["target"] == "купил"


@pytest.mark.parametrize(("delimiter", "mark"), [(",", ","), ("\t", ","), (";", ".")])
def test_a_mark_that_could_be_either_is_not_guessed(fit, refusal, shop, delimiter, mark):
    content = text(grouped(shop[["income", "bought"]], mark), sep=delimiter)
    assert re.search(r"Row \d+, column 'income'.*--decimal", refusal(content))
    slope = fit(content, "--decimal", "." if mark == "," else ",")["estimates"]["income"]
    assert slope == pytest.approx(fit(shop, "--features", "income")["estimates"]["income"])


@pytest.mark.parametrize(
    "cell", ["6OO", "about 5", "#DIV/0!", "5-", "(5", "inf", "1e999", "12%", "1,5", "10²", "0x10", "1_0"]
)
def test_a_stray_cell_is_named(refusal, shop, cell):
    assert f"Row 9, column 'change': {cell!r}" in refusal(with_cell(shop, 9, "change", cell))


def test_a_stray_word_in_a_target_of_zeros_and_ones_is_no_third_class(refusal, shop):
    shop["bought"] = (shop.bought == "Yes") * 1
    assert re.search("Row 4, column 'bought': 'yes'.*--categorical", refusal(with_cell(shop, 4, "bought", "yes")))


def test_rows_are_numbered_as_in_the_file(refusal, shop):
    assert "Row 12, " in refusal("Title\n\n" + with_line(text(with_cell(shop, 9, "income", "x")), 3, ""))


def test_numbers_with_units_are_not_taken_for_identifiers(refusal, shop):
    assert "Row 2, column 'income'" in refusal(shop.assign(income=[f"{x} kg" for x in shop.income]))


def test_two_currencies_are_not_added_up(refusal, shop):
    assert "column 'income'" in refusal(shop.assign(income=[f"{'$€'[x % 2]}{x}" for x in shop.income]))


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "#N/A", "?", "NULL"])
def test_missing_cells_drop_their_rows_aloud(fit, shop, cell):
    result = fit(with_cell(with_cell(shop, 3, "income", cell), 4, "city", cell))
    assert (result["rows_used"], result["rows_dropped"]) == (78, 2)
    assert "Dropped 2 of 80 rows for missing cells: 1 in 'income', 1 in 'city'." in result["notes"]
    assert result["estimates"] == pytest.approx(fit(shop.drop([1, 2]))["estimates"])


@pytest.mark.parametrize("cell", ["***", "..", "-", "—", ":", "n.a."])
def test_a_mark_among_numbers_is_missing(fit, shop, cell):
    result = fit(shop.assign(income=[cell] * 50 + list(shop.income[50:])))
    assert (result["rows_used"], result["rows_dropped"]) == (30, 50)
    assert f"In 'income', read {cell!r} as missing." in result["notes"]
    assert result["estimates"] == pytest.approx(fit(shop[50:])["estimates"])


def test_the_nan_that_c_prints_is_missing(fit, shop):
    assert fit(with_cell(shop, 3, "income", "-nan"))["rows_dropped"] == 1


def test_a_null_character_splits_no_cell(fit, refusal, shop, expected):
    assert fit(text(shop).replace("Leeds", "Leeds\0", 3), "--encoding", "utf-8")["estimates"] == expected
    assert "Row 3, column 'income'" in refusal(with_cell(shop, 3, "income", "1\0002"), "--encoding", "utf-8")


def test_a_dash_among_words_is_a_category(fit, shop):
    assert len(fit(shop.replace({"Köln": "-", "Leeds": "+", "New York": "++"}))["terms"]) == 5


@pytest.mark.parametrize("save", [text, european])
def test_other_marks_for_missing_can_be_named(fit, refusal, shop, save):
    shop.loc[3, "change"], shop.loc[4, "city"] = -99, "unknown"
    result = fit(save(shop), "--missing", "-99,unknown")
    assert result["estimates"] == pytest.approx(fit(shop.drop([3, 4]))["estimates"])
    assert "one number or two" in refusal(shop, "--missing", "98,99")


def test_na_among_codes_is_not_guessed(fit, refusal, shop):
    shop = shop.replace({"Köln": "AS", "Leeds": "EU", "New York": "NA"})
    assert re.search("Row 2, column 'city': 'NA'.*--missing", refusal(shop))
    assert "city[NA]" in fit(shop, "--missing", "")["estimates"]
    assert fit(shop, "--missing", "NA")["rows_dropped"] == (shop.city == "NA").sum()
    assert fit(shop, "--ignore", "city")["rows_used"] == 80


@pytest.mark.parametrize(
    "cells",
    [
        ["$-", "$(4.00)", "$1,200.50", "-$3"],
        [" $ -   ", "($4.00)", " $ 1,200.50 ", "$-3.00"],
        ["- €", "(4,00 €)", "1.200,50 €", "−3,00 €"],
        ["0", "(4%)", "1200.5 %", "-3%"],
    ],
)
def test_numbers_as_accountants_write_them(fit, cells):
    result = fit(pd.DataFrame({"x": cells, "y": [1, -7, 2402, -5]}), target="y")
    assert result["estimates"] == pytest.approx({"intercept": 1, "x": 2})
    assert any("in percent" in note for note in result["notes"]) == ("%" in cells[1])


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), ("\t", "."), (";", ",")])
@pytest.mark.parametrize("large", [1200, 1234])
def test_a_mark_beside_bare_hundreds_is_not_guessed(fit, refusal, delimiter, mark, large):
    cells = ["500", "750", "900", f"{large:,}".replace(",", mark)]
    content = text(pd.DataFrame({"x": cells, "y": [1001, 1501, 1801, 2 * large + 1]}), sep=delimiter)
    assert re.search(f"Row 5, column 'x': '{cells[3]}'.*--decimal", refusal(content, target="y"))
    slope = fit(content, "--decimal", "," if mark == "." else ".", target="y")["estimates"]["x"]
    assert slope == pytest.approx(2)


@pytest.mark.parametrize(
    "rows", ["1,3 2,5 1.125,3.25", "1.125,3.250 2.500,6.000 4.000,9.000", "50,101 1.125,3.25 7,15"]
)
def test_three_decimals_are_decimals(fit, rows):
    assert fit("x,y\n" + rows.replace(" ", "\n"), target="y")["estimates"]["x"] == pytest.approx(2)


def test_a_workbooks_numbers_are_never_in_doubt(fit, tmp_path):
    path = workbook(tmp_path / "t.xlsx", Data=pd.DataFrame({"x": [500, 750, 1.125], "y": [4000, 6000, 9]}))
    assert fit(path, target="y")["estimates"]["x"] == pytest.approx(8)


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("0,1\n1,3\n2,4\n", "1"),
        ("5.1,3.5,oak\n4.9,3,ash\n4.7,3.2,oak\n", "oak"),
        ("Ann,1990,?\nBob,1985,3\nCy,1970,4\n", "3"),
        ("p,x,s\ne,x,y\np,b,s\n", "p"),
        ("p,x,s\ne,b,y\n", "3"),
    ],
)
def test_a_row_of_data_is_not_taken_for_names(refusal, content, target):
    assert "--no-header" in refusal(content, target=target)


def test_columns_without_names_are_numbered_from_one(fit, shop, expected):
    result = fit("Sales\n\n" + text(shop, header=False), "--no-header", target="4")
    assert (result["rows_used"], result["rows_dropped"]) == (80, 0)
    assert list(result["estimates"]) == ["intercept", "1", "2", "3[Leeds]", "3[New York]"]
    assert dict(zip(expected.expected, result["estimates"].values(), strict=True)) == expected


def test_names_may_be_numbers(fit):
    rows = "a,1,3\nb,2,5\nc,4,9\n"
    assert fit("land,2019,2020\n" + rows, target="2020")["estimates"]["2019"] == pytest.approx(2)
    assert fit("land,0,1\n" + rows, "--header", target="1")["estimates"]["0"] == pytest.approx(2)


@pytest.mark.parametrize("names", [",hours,passed", "name,2024,passed", "name,hours,passed"])
def test_the_target_may_hold_its_own_name(fit, names):
    rows = "\nAl,1,failed\nBo,2,passed\nCy,3,failed\nDi,4,passed\nEd,6,passed\n"
    result = fit(names + rows, target="passed")
    assert (result["rows_used"], result["classes"]) == (5, ["failed", "passed"])


def test_rows_can_be_skipped(fit, refusal, shop, expected):
    content = with_line(with_line(text(shop), 2, "%,EUR,,"), 9, "a,b,c,d,e")
    assert refusal(content + "x,x\nx,x\n").endswith("--skip-rows 2,9,84-85\n")
    assert re.search("Row 2, .*--skip-rows 2,9$", refusal(content, "--skip-rows", "9"))
    assert fit(content + "x,x\nx,x\n", "--skip-rows", "2,9,84-85")["estimates"] == expected
    assert "row numbers such as" in refusal(content, "--skip-rows", "9-2")


def kinds(*labels):
    """The kth label has the mean 10k."""
    return "g,y\n" + "".join(f"{label},{10 * k + error}\n" for k, label in enumerate(labels) for error in (-1, 0, 1))


@pytest.mark.parametrize("pair", [("MW", "mW"), ("AA", "Aa"), ("MWh", "mWh"), ("AABB", "Aabb"), ("M", "m")])
def test_case_that_may_matter_is_not_guessed(fit, refusal, pair):
    content = kinds("0x", *pair)
    assert re.search(f"{pair[1]}.*--match-case.*--merge-spellings", refusal(content, target="y"))
    assert [*fit(content, "--match-case", target="y")["estimates"].values()] == pytest.approx([0, 10, 20])
    assert [*fit(content, "--merge-spellings", target="y")["estimates"].values()] == pytest.approx([0, 15])


def test_words_can_be_kept_apart(fit):
    assert len(fit(kinds("Polish", "polish", "wax"), "--match-case", target="y")["terms"]) == 3


def test_tabs_count_as_spaces_when_spaces_are_named(fit):
    assert fit("a x\ty\n0 1\t3\n1 2 5\n0\t4 9\n", "--delimiter", " ", target="y")["estimates"]["x"] == pytest.approx(2)


def test_versions_are_apart(fit):
    content, options = kinds("3", "3.1", "3.10"), ["--categorical", "g"]
    assert fit(content, "--model", "logistic", target="g")["classes"] == ["3", "3.1", "3.10"]
    assert fit(content, *options, target="y")["estimates"] == pytest.approx(
        {"intercept": 0, "g[3.1]": 10, "g[3.10]": 20}
    )
    assert fit(content, *options, "--merge-spellings", target="y")["estimates"]["g[3.1]"] == pytest.approx(15)


def test_none_is_a_category(fit, shop):
    assert "city[None]" in fit(shop.replace("Leeds", "None"))["estimates"]


def test_a_last_row_in_a_category_called_average_is_data(fit, shop):
    assert fit(shop[["city", "change", "bought"]].replace(shop.city.iloc[-1], "Average"))["rows_used"] == 80


def test_a_category_with_total_in_its_name_is_data(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"knee": rng.choice(["partial", "none", "total"], 300), "bought": rng.integers(0, 3, 300)})
    assert fit(table)["rows_used"] == 300


def test_numbers_as_names_stay_as_written(fit, shop):
    result = fit(shop.rename(columns={"change": "1.1", "income": "1.10", "bought": "2024"}), target="2024")
    assert list(result["estimates"])[1:3] == ["1.1", "1.10"]


def test_a_last_row_that_is_a_sum_by_chance_is_data(fit):
    assert fit(pd.DataFrame({"group": [*"aabbaabb"], "bought": [1, -1, 1, -1, 1, -1, 1, 1]}))["rows_used"] == 8


def test_a_quoted_line_break_stays_in_its_cell(fit, shop, expected):
    assert fit(shop.assign(remark=[f'line {k},\n"two"' for k in range(80)]))["estimates"] == expected


BROKEN = {
    "is empty": lambda t: "",
    "no rows below": lambda t: text(t[:0]),
    "--no-header": lambda t: text(t, header=False),
    "Row 7 has 5 cells": lambda t: with_line(text(t), 7, "1,5,2000,Leeds,No"),
    "Row 7 seems to have a quotation mark": lambda t: with_line(text(t), 7, '1,2000,"Leeds,No'),
    "2 columns are called 'income'": lambda t: text(t.rename(columns={"change": "income"})),
    "--delimiter": lambda t: text(t, sep="~"),
    "is not text": lambda t: bytes(range(256)) * 20,
    "Row 3 has too few cells": lambda t: "a  b  bought\n1  2  No\n2     Yes\n3  4  No\n",
    "Row 7, column 'change': '1;2000;Leeds;No'": lambda t: with_line(text(t), 7, "1;2000;Leeds;No"),
    "no rows of data": lambda t: text(t[:0]) * 2,
    "Every row has a missing cell": lambda t: "a,b,bought\n1,,No\n,2,Yes\n",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_table_gets_its_cause(refusal, shop, cause):
    assert cause in refusal(BROKEN[cause](shop))


def test_files_that_cannot_be_read(refusal, shop, write, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.csv")
    assert "cannot be opened as a workbook" in refusal(tmp_path / write(shop, "renamed.xlsx"))
    assert "no encoding 'klingon'" in refusal(shop, "--encoding", "klingon")
    assert "is not in ascii" in refusal(shop, "--encoding", "ascii")


def test_utf_16_with_no_mark_must_be_named(fit, refusal, shop):
    content = text(shop).encode("utf-16-le")
    assert "--encoding utf-16-le" in refusal(content)
    assert fit(content, "--encoding", "utf-16-le")["rows_used"] == len(shop)


@pytest.mark.parametrize("content", ["# x y\n\n2 5\n3 7\n5 11\n9 19.5\n", "# x y\n2 5\n\n3 7\n5 11\n9 19.5\n\n"])
def test_blank_lines_change_nothing(fit, content):
    clean = fit("x,y\n2,5\n3,7\n5,11\n9,19.5\n", target="y")
    assert fit(content, target="y")["estimates"] == clean["estimates"]


def test_a_comment_in_a_cell_is_refused(refusal):
    assert "'1,500 # v2' is not a number" in refusal("x;y\n2;1,500 # v2\n3;2,700\n5;4,100\n9;8,300\n", target="y")


@pytest.mark.parametrize(("spelling", "count"), [("0*", 2), ("$0", 2), ("0 †", 3)])
def test_a_mark_on_a_number_makes_no_class_of_its_own(fit, spelling, count):
    def table(zero):
        return "x,y\n" + "".join(f"{k % 11},{zero if k == 6 else k % count}\n" for k in range(60))

    options = ["--model", "logistic"] if count > 2 else []
    marked, clean = (fit(table(zero), *options, target="y") for zero in (spelling, "0"))
    assert (marked["classes"], marked["terms"]) == (clean["classes"], clean["terms"])


@pytest.mark.parametrize("header", ["a,,b,c", ",a,b,c"])
def test_a_stray_delimiter_among_the_names_is_refused(refusal, header):
    assert "names may have slipped" in refusal(f"{header}\n1,5,9\n2,7,3\n3,9,4\n4,12,1\n", target="b")


def test_a_long_column_of_identifiers_is_known_by_a_sample(fit):
    rows = "".join(f"u{k},{k % 7},{k % 7 + k % 3}\n" for k in range(3000))
    found = fit("user,x,y\n" + rows, target="y")
    assert list(found["estimates"]) == ["intercept", "x"]
    assert "1,500 different values in 1,500 rows of 3,000" in " ".join(found["notes"])
