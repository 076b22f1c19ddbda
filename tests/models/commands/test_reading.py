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
    "utf-16 without a bom": lambda t: text(t).encode("utf-16-le"),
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
    "total": lambda t: text(t) + "Total,9,,\n",
    "subtotals": lambda t: with_subtotals(t, "Week {} Total", "Grand Total"),
    "subtotals and a total alike": lambda t: with_subtotals(t, "Total", "Total"),
    "row numbers from readr": lambda t: t.to_csv(index_label="...1"),
    "rowid": lambda t: t.to_csv(index_label="rowid"),
    "bare sums": lambda t: text(t) + f"{t.change.sum():.2f},{t.income.sum()},Leeds,No\n",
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


@pytest.fixture
def expected(shop):
    estimates = LogisticRegression().fit(shop.iloc[:, :3], shop.bought).summary().table["estimate"]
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


@pytest.mark.parametrize("cell", ["6OO", "about 5", "#DIV/0!", "-", "inf", "1e999", "12%", "1,5", "10²", "0x10", "1_0"])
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
    "row of column names": lambda t: text(t, header=False),
    "Row 7 has 5 cells": lambda t: with_line(text(t), 7, "1,5,2000,Leeds,No"),
    "Row 7 seems to have a quotation mark": lambda t: with_line(text(t), 7, '1,2000,"Leeds,No'),
    "2 columns are called 'income'": lambda t: text(t.rename(columns={"change": "income"})),
    "--delimiter": lambda t: text(t, sep="~"),
    "is not text": lambda t: bytes(range(256)) * 20,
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
