"""A row is left out as a total only if its label and its sums both say so."""

import numpy as np
import pandas as pd
import pytest

ROWS = "a,1,3 b,2,5 c,3,7 d,4,9"
SUMMED = {  # y = 1 + 2x in the rows of data, whose number follows
    "at the foot": (f"{ROWS} Yhteensä,10,24", 4),
    "on top": (f"Alle,10,24 {ROWS}", 4),
    "without a label": (f"{ROWS} ,10,24", 4),
    "of three rows": ("a,1,3 b,2,5 c,3,7 All,6,15", 3),
    "of single digits": ("a,0,1 b,1,3 c,2,5 Total,3,9", 3),
    "rounded": ("a,1.1,3.2 b,2.4,5.8 c,3.3,7.6 d,4.6,10.2 All,11.5,26.7", 4),
    "above statistics": (f"{ROWS} All,10,24 Mean,2.5,6 SD,1.3,2.6 n,4,4 Median,2.5,6", 4),
    "below statistics": (f"{ROWS} Min,1,3 Max,4,9 All,10,24", 4),
    "a mean alone": (f"{ROWS} Keskiarvo,2.5,6", 4),
    "statistics on top": (f"Mean,2.5,6 SD,1.29,2.58 {ROWS}", 4),
    "subtotals": ("a,1,3 b,2,5 Sum,3,8 c,3,7 d,4,9 Sum,7,16 All,10,24 SD,1.3,2.6", 4),
    "subtotals on top": ("All,10,24 N-total,3,8 a,1,3 b,2,5 S-total,7,16 c,3,7 d,4,9", 4),
    "a last group without one": ("a,1,3 b,2,5 ,3,8 c,3,7 d,4,9 ,7,16 e,5,11", 5),
    "nested": (
        "a,1,3 b,2,5 Σ,3,8 c,3,7 d,4,9 Σ,7,16 Sum,10,24 e,5,11 f,7,15 Σ,12,26 g,1,3 Σ,1,3 Sum,13,29 All,23,53",
        7,
    ),
    "the mean of each group": ("a,1,3 b,2,5 Mean,1.5,4 c,3,7 d,5,11 Mean,4,9", 4),
    "the mean under each group's name": ("a,1,3 a,2,5 a_Average,1.5,4 b,3,7 b,5,11 b_Average,4,9", 4),
    "beside a category like a total's": (
        "at_all,1,3 at_all,2,5 at_all,6,13 b,5,11 b,4,9 c,8,17 c,9,19 mean,5,11 max,9,19 min,1,3",
        7,
    ),
    "below rows that tie with the least": ("a,20,41 b,30,61 c,10,21 d,10,21 e,10,21 Maximum,30,61", 5),
    "of zeros": ("a,0,1 a,0,1 Total,0,2 b,0,1 Total,0,1 c,3,7 c,5,11 Total,8,18", 5),
    "with rows beyond it": (f"{ROWS} All,10,24 e,6,13", 5),
    "beside a name like a total's": ("a,1,3 Max,2,5 c,3,7 SD,4,9 e,7,15 Total,17,39", 5),
    "statistics below a name like theirs": ("a,1,3 b,2,5 c,3,7 Max_Roe,4,9 Mean,2.5,6 SD,1.3,2.6 Max,4,9", 4),
    "statistics beside a state like theirs": ("a,1,3 SD,2,5 SD,3,7 d,4,9 Mean,2.5,6 SD,1.3,2.6 Max,4,9", 4),
    "among codes like a statistic's": ("SE-A,20,41 SE-B,10,21 SE-C,33,67 SE-D,47,95 Overall,27.5,56", 4),
    "at both ends": (f"All,10,24 {ROWS} All,10,24", 4),
    "on top, with a mean at the foot": (f"All,10,24 {ROWS} Mean,2.5,6", 4),
    "beside a mean": (f"{ROWS} All,2.5,24", 4),
    "margins in a block": (f"{ROWS} Total,4,10 Total,6,14", 4),
    "of large numbers": ("a,700,1401 b,500,1001 c,300,601 All,1.500,3.003", 3),
}


def table(rows, names="id,x,y"):
    return "\n".join([names, *rows.split(), ""]).replace("_", " ")


@pytest.mark.parametrize("kind", SUMMED)
def test_totals_are_left_out_aloud(fit, kind):
    rows, count = SUMMED[kind]
    result = fit(table(rows), "--features", "x", "--model", "linear", target="y")
    assert result["estimates"] == pytest.approx({"intercept": 1, "x": 2})
    assert (result["rows_used"], result["rows_dropped"]) == (count, 0)
    assert any("--keep-totals" in note for note in result["notes"])


def test_a_total_may_hold_rates_and_stand_in_a_column_of_years(fit):
    rows = "2020,412,3.1,9 2021,377,2.5,8 2022,1095,4.4,3 2023,631,3.9,5 2024,52,1.2,7 Total,2567,3.7,6"
    assert fit(table(rows, "year,n,rate,y"), target="y")["rows_used"] == 5


def test_a_total_may_count_cells_that_are_withheld(fit):
    result = fit(table(f"{ROWS} e,..,13 All,16,37"), target="y")
    assert (result["rows_used"], result["rows_dropped"]) == (4, 1)


@pytest.mark.parametrize(
    "rows",
    [
        "Eni,1,2 BP,2,2 OMV,3,2 Total,4,12",
        "Shell,12,31 BP,15,38 Total,13,35 Eni,17,45 Exxon,14,33 Repsol,16,41",
        "a,12,31 b,15,38 c,17,45 d,14,33 e,22,43 Count_Basie,16,38",
        "BP,2,2 Eni,1,2 Total,4,12 Shell,9,30",
        "a,1,2 b,2,4 c,3,6",
        "a,2018,5 b,2018,1 c,2018,30 d,2018,8 STD_lab,2018,1 f,2018,60 g,2018,10",
        f"all,4,9 {ROWS}",
        "a,0,7.3 b,1,5.4 c,0,4.1 all,0,4.1 d,1,5.6 e,0,3.6 all,0,3.6",
        "a,1,0 a,2,1 a,3,1 b,1,0 b,2,0 b,3,0 c,1,1 c,2,0 c,3,1",
        "a,1,12 b,1,12 ,1,12 c,2,15 d,2,15 ,2,15",
        "all,1,16 a,0,26 b,0,10 c,0,18 d,0,14 e,1,25",
        "a,1,3 b,2,5 c,3,8 d,5,13 e,8,21",
        "a,10,5 b,20,9 c,30,7 d,60,8",
        "a,1,2 b,1,2 c,5,7 d,5,7 e,3,9 f,3,9",
        "a,1,3 b,2,5 d,4,9 e,5,11 Mean,6,2",
        "a,1,3 b,2,5 d,4,9 e,5,11 c,3,7",
        "S,1,20.1 E,2,13.9 W,3,26.2 N,6,19.7 NE,7,12.5",
        "Ann,1,20.1 Bob,0,13.9 Cy,1,26.2 ,2,19.7 Fay,3,12.5",
        "Ann,1,2.1 Bob,2,3.9 Cy,3,6.2 Dee,4,8.1 Ed,5,9.7 Max,3,6",
        "1,50,1.2 2,100,2.5 3,150,3.7 4,200,4.9 5,500,12.3",
        "A,100,1.62 B,50,0.83 C,25,0.41 D,12.5,0.20 E,6.25,0.11 F,3.125,0.05 G,1.5625,0.03",
        " ".join(f"{arm},{x},{y}" for arm in ("Partial", "Total") for x in (1, 2, 4) for y in (3, 5, 9)),
        " ".join(f"r{k},{2**k},{3 * 2**k}" for k in range(12)),
        " ".join(f"r{k},{2.0**-k},{k % 3}" for k in range(9)),
    ],
)
def test_rows_of_data_are_kept(fit, rows):
    assert fit(table(rows), "--features", "x", "--model", "linear", target="y")["rows_used"] == len(rows.split())


TOWNS = "a,1,3 b,2,5 c,6,13 d,4,9 e,7,15"


@pytest.mark.parametrize(
    ("rows", "skipped"),
    [
        (f"{ROWS} World,10,24", "6"),
        (f"{ROWS} All,10,90", "6"),
        (f"{ROWS} All,11,26", "6"),
        (f"{ROWS} ,2.5,6", "6"),
        (f"{ROWS} All,3.1,7.2", "6"),
        (f"{ROWS} Grand_Total,1.7,4.4", "6"),
        (f"{ROWS} Geomean,2.21,5.54", "6"),
        (f"{ROWS} Variance,2.5,6", "6"),
        ("Ann,12,25 Bo,15,31 Dee,17,35 Max,17,35", "5"),
        (f"{ROWS} Weighted_average,3.1,7.2", "6"),
        (f"Max,4,9 {ROWS}", "2"),
        (f"{ROWS} Mean,2.5,6 S.D.,1.3,2.6 CV%,51.6,43", "8"),
        (f"{ROWS} M,2.5,6 SD,1.3,2.6", "6"),
        (f"{ROWS} count,4,4 mean,2.5,6 5%,1.15,3.3 95%,3.85,8.7 max,4,9", "8-10"),
        (f"all,2.5,6 {ROWS}", "2"),
        ("SE-A,1,3 b,2,5 c,3,7 d,4,9 All,9,21", "2"),
        ("a,2,5 b,0,1 North,2,6 c,1,3 d,2,5 South,3,8", "4,7"),
        ("a,1,3 a,2,5 b,6,13 b,4,9 c,7,15 c,9,19 World,14,31 World,15,33", "8-9"),
        ("a,1,3 b,2,5 England,20,45 c,6,13 d,4,9 e,7,15", "4"),
        (" ".join(f"r{k},{k + 10},{2 * k}" for k in range(9)) + " USA,126,8.1", "11"),
        ("World,640,1300 " + " ".join(f"r{k},{k + 55},{2 * k + 111}" for k in range(10)), "2"),
        ("a,1,3 b,2,5 Sum,3,8 c,3,7 d,4,9 Sum,7,16 e,5,11 f,6,13 Sum,14,30", "4,7,10"),
        (f"Country,20,45 North,9,21 South,11,24 {TOWNS}", "2-4"),
        ("Country,20,45 North,9,21 a,1,3 b,2,5 c,6,13 South,11,24 d,4,9 e,7,15", "2-3,7"),
        ("a,1,3 b,2,5 c,6,13 North,9,21 d,4,9 e,7,15 South,11,24", "5,8"),
    ],
)
def test_sums_under_another_label_are_a_stop_whose_advice_works_in_one_go(fit, refusal, rows, skipped):
    assert refusal(table(rows), target="y").endswith(f"--skip-rows {skipped}\n")
    assert fit(table(rows), "--skip-rows", skipped, target="y")["estimates"]["x"] == pytest.approx(2)
    assert fit(table(rows), "--keep-totals", target="y")["rows_used"] == len(rows.split())


def test_totals_for_each_year_of_one_column_are_a_stop(refusal):
    rows = "A,1990,20 A,2000,35 B,1990,50 B,2000,70 C,1990,30 C,2000,45 Total,1990,100 Total,2000,150"
    assert refusal(table(rows, "area,year,y"), target="y").endswith("--skip-rows 8-9\n")


def test_a_description_of_every_column_is_left_out(fit):
    data = pd.DataFrame({"day": ["Sun", "Sat"] * 60, "x": np.arange(120.0) ** 0.5, "y": np.arange(120) % 7})
    result = fit(pd.concat([data, data.describe(include="all")]).to_csv(), target="y")
    assert result["estimates"] == pytest.approx(fit(data, target="y")["estimates"])


def test_a_blank_among_years_is_a_label(fit):
    rows = "A,1990,1.04,3.08 A,1991,2.02,5.04 A,,3.1,8.1 B,1990,3.01,7.02 B,1991,5.01,11.02 B,,8,18"
    assert fit(table(rows, "firm,year,x,y"), "--features", "x", target="y")["rows_used"] == 4


def test_a_statistic_that_is_not_understood_is_kept_aloud(fit):
    assert fit(table(f"Geomean,2.21,5.54 {ROWS}"), target="y")["notes"][0].startswith("Kept row 2 in spite of")


def test_a_total_by_its_label_alone_is_kept_aloud(fit):
    result = fit(table("Eni,1,2 BP,2,2 OMV,3,2 Total,4,12"), "--features", "x", "--model", "linear", target="y")
    assert result["notes"][0].startswith("Kept row 5 in spite of the label")


def test_no_series_of_bare_numbers_loses_a_row(fit):
    rng = np.random.default_rng(0)
    for _ in range(25):
        x = rng.integers(1, 9, rng.integers(3, 7)) * 10
        x = np.append(x, x.sum())
        rows = " ".join(f"{each},{each * 0.02 + rng.normal(0, 0.03):.1f}" for each in x)
        assert fit(table(rows, "x,y"), "--model", "linear", target="y")["rows_used"] == len(x)


def test_a_blank_remark_is_no_label(fit):
    rows = "50,0.10,ok 100,0.21,ok 150,0.30,redo 200,0.41,ok 500,1.02,"
    assert fit(table(rows, "x,y,note"), "--features", "x", target="y")["rows_used"] == 5


def test_a_last_observation_with_a_long_category_is_no_footnote(fit):
    content = "g,x,y\n" + "".join(f"not at all {'ab'[k % 2]},{k},{k * k}\n" for k in range(8)) + "not at all a,NA,NA\n"
    assert fit(content, target="y")["rows_dropped"] == 1


@pytest.mark.parametrize("header", ["x is the dose, and y the response\nx{}y", "x{}y\ny is in mm and x in s", "x y"])
@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_what_savetxt_writes_is_read(fit, tmp_path, delimiter, header):
    rows = [[np.nan, 2], [1, 3], [2, 5], [4, 9]]
    np.savetxt(tmp_path / "t.txt", rows, delimiter=delimiter, header=header.format(delimiter), footer="the end")
    assert fit(tmp_path / "t.txt", target="y")["estimates"] == pytest.approx({"intercept": 1, "x": 2})


def test_a_weather_table_needs_only_its_row_of_units_skipped(fit, refusal):
    lines = [f"  2001 {k:3} {k}.5{'*' * (k % 3 == 0)} {2 * k + 2}.0#{'  Provisional' * (k > 9)}" for k in range(1, 13)]
    top = [
        "Station",
        "Estimated data is marked with a * after the value.",
        "  yyyy  mm  tmax  sun",
        "        degC  hours",
    ]
    content = "\n".join([*top, *lines, "Site closed in the spring of that year", ""])
    assert refusal(content, "--features", "tmax", target="sun").endswith("--skip-rows 4\n")
    result = fit(content, "--features", "tmax", "--skip-rows", 4, target="sun")
    assert (result["rows_used"], result["rows_dropped"], result["estimates"]["tmax"]) == (12, 0, pytest.approx(2))
