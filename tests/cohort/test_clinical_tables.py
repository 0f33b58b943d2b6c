"""The tables of the GDC and cBioPortal as downloaded, survival's times, and marks for thousands."""

import re
import uuid
from pathlib import Path

import pytest

import zoo
from zoo import ZooError
from zoo.cohort.column_groups import group_rows
from zoo.cohort.labels import match_cohort
from zoo.cohort.splits.folds import make_folds
from zoo.cohort.splits.roles import SplitItem, read_role
from zoo.core.tables.cells import as_number
from zoo.mil.network.covariates import check_typed_numbers
from zoo.mil.recipe import SlideRecipe
from zoo.mil.settings import CohortSettings
from zoo.slides.sources import Source

PATIENTS = [f"TCGA-ZZ-{1000 + at}" for at in range(32)]
SLIDES = [f"{patient}-01Z-00-DX1" for patient in PATIENTS]
UUIDS = [str(uuid.UUID(int=at + 1)) for at in range(32)]
OUTCOMES = [(500.0 + 10 * at, float(at % 2)) for at in range(32)]
BOTH = "days_to_death,days_to_last_follow_up"
OLD = ["case_id", "case_submitter_id", "vital_status", "days_to_death", "days_to_last_follow_up"]
NEW = [
    *("cases.case_id", "cases.submitter_id", "demographic.vital_status"),
    *("demographic.days_to_death", "diagnoses.days_to_last_follow_up"),
]


def gdc_rows(has_visit=lambda at: at % 4 != 1, blank="'--"):
    """The dead who have a last visit had it 150 days before they died."""
    return [
        [
            *(UUIDS[at], PATIENTS[at], "Dead" if died else "Alive"),
            f"{days:g}" if died else blank,
            f"{days - 150 * died:g}" if has_visit(at) else blank,
        ]
        for at, (days, died) in enumerate(OUTCOMES)
    ]


@pytest.fixture
def cohort(tmp_path):
    """Matches tables, each a list of rows, to slides with these ids."""

    def match(*tables, ids=SLIDES, kind=None, separator="\t", covariates=(), **settings):
        paths = [tmp_path / f"{at}.txt" for at in range(len(tables))]
        for path, rows in zip(paths, tables, strict=True):
            path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")
        sources = [Source(Path(f"{name}.h5"), name) for name in ids]
        given = CohortSettings(labels=paths, **settings)
        return match_cohort(given, sources, kind, covariates=covariates)

    return match


@pytest.fixture
def outcomes(cohort):
    def read(*tables, time=BOTH, event="vital_status", **settings):
        kind = zoo.create("survival").reading(None, time=time, event=event)
        return kind.encode([case.labels for case in cohort(*tables, kind=kind, **settings).cases])

    return read


@pytest.fixture
def classes(cohort):
    def read(*tables, **settings):
        found = cohort(*tables, kind=zoo.create("classification"), **settings)
        return [case.labels[0] for case in found.cases]

    return read


@pytest.mark.parametrize("header", [OLD, NEW, ["case_id", "submitter_id", *OLD[2:]]])
@pytest.mark.parametrize("time", [BOTH, "days_to_last_follow_up,days_to_death"])
def test_deaths_are_timed_by_one_column_and_the_living_by_another(outcomes, header, time, caplog):
    rows = [[*row, treatment] for row in gdc_rows() for treatment in ("Drugs", "Radiation")]
    assert outcomes([[*header, "treatment_type"], *rows], time=time) == OUTCOMES
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("header", [OLD, NEW])
@pytest.mark.parametrize(
    ("time", "has_visit", "cause"),
    [
        ("days_to_death", lambda at: True, "nobody censored"),
        ("days_to_last_follow_up", lambda at: at % 4 != 1, "no time for 8 of the 16 patients"),
        ("days_to_last_follow_up", lambda at: True, "times 16 of the 16 events otherwise"),
    ],
)
def test_a_wrong_time_is_refused_with_the_right_one(outcomes, header, time, has_visit, cause):
    table = [header, *gdc_rows(has_visit)]
    with pytest.raises(ZooError, match=cause) as refusal:
        outcomes(table, time=time)
    advised = re.search(r"Use --time (\S+), ", str(refusal.value))[1]
    assert outcomes(table, time=advised) == OUTCOMES


def test_a_death_with_no_day_is_not_timed_by_a_visit(outcomes):
    rows = gdc_rows()
    rows[3][3], rows[4][2], rows[6][4] = "'--", "Unknown", "-7"
    assert outcomes([OLD, *rows]) == [*OUTCOMES[:3], OUTCOMES[5], *OUTCOMES[7:]]


def test_the_latest_visit_in_a_table_of_follow_ups_counts(outcomes):
    clinical = [NEW, *gdc_rows(lambda at: False)]
    visits = [["cases.case_id", "cases.submitter_id", "follow_ups.days_to_follow_up"]]
    for at, (days, died) in enumerate(OUTCOMES):
        for cell in ("90", f"{days - died:g}", "'--", "0"):
            visits.append([UUIDS[at], PATIENTS[at], cell])
    with pytest.raises(ZooError, match=r"nobody censored.*follow_up\.tsv"):
        outcomes(clinical)
    with pytest.raises(ZooError, match=r"Use --time \S+follow_ups\.days_to_follow_up"):
        outcomes(clinical, visits)
    assert outcomes(clinical, visits, time="days_to_death,days_to_follow_up") == OUTCOMES


def plain_table(missing):
    rows = (
        [PATIENTS[at], "" if at in missing else f"{days:g}", f"{died:g}"]
        for at, (days, died) in enumerate(OUTCOMES)
    )
    return [["patient", "Time, days", "status"], *rows]


@pytest.mark.parametrize("missing", [range(1, 9, 2), range(0, 12, 2), [0, *range(1, 25, 2)]])
def test_gaps_that_fall_on_one_outcome_are_refused_until_they_are_accepted(outcomes, missing):
    columns = {"time": "Time, days", "event": "status"}
    with pytest.raises(ZooError, match=r"would be biased.*--where 'Time, days!='"):
        outcomes(plain_table(missing), **columns)
    kept = outcomes(plain_table(missing), **columns, where="Time, days!=")
    assert len(kept) == 32 - len(missing)


@pytest.mark.parametrize("missing", [[1], range(9)])
def test_few_gaps_or_even_ones_are_left_out(outcomes, missing):
    kept = outcomes(plain_table(missing), time="Time, days", event="status")
    assert kept == [outcome for at, outcome in enumerate(OUTCOMES) if at not in missing]


def test_two_times_that_contradict_their_use_are_refused(outcomes):
    rows = gdc_rows()
    with pytest.raises(ZooError, match="Use --time a,b"):
        outcomes([[*OLD[:3], "a", "b"], *rows], time="b,a")
    with pytest.raises(ZooError, match="in days and months"):
        outcomes([[*OLD[:4], "months_seen"], *rows], time="days_to_death,months_seen")
    rows[0][3] = "400"
    with pytest.raises(ZooError, match="alive under 'vital_status'"):
        outcomes([OLD, *rows])


def test_a_label_comes_from_the_main_diagnosis(classes):
    table = [
        [
            *NEW[:2],
            "demographic.gender",
            "diagnoses.diagnosis_is_primary_disease",
            "diagnoses.type",
        ],
        [UUIDS[0], PATIENTS[0], "male", "false", "skin"],
        [UUIDS[0], PATIENTS[0], "male", "true", "lung"],
        [UUIDS[1], PATIENTS[1], "female", "false", "colon"],
    ]
    assert classes(table, target="type") == classes(table, target="diagnoses.type") == ["lung"]
    assert classes(table, target="gender") == ["male", "female"]
    other = classes(table, target="type", where="diagnosis_is_primary_disease=false")
    assert other == ["skin", "colon"]
    table[0][2] = "treatments.type"
    with pytest.raises(ZooError, match=r"any of diagnoses\.type, treatments\.type"):
        classes(table, target="type")


@pytest.mark.parametrize("barcode", ["submitter_id", "case_submitter_id"])
def test_the_gdcs_patients_go_by_the_id_that_the_slides_have(classes, barcode):
    table = [["case_id", barcode, "label"], [UUIDS[0], PATIENTS[0], "x"]]
    assert classes(table) == ["x"]
    assert classes([["slide_id", "case_id"], ["a", UUIDS[0]]], table, ids=["a"]) == ["x"]


def test_a_biotab_file_has_three_rows_of_header(outcomes, caplog):
    ids = ["bcr_patient_uuid", "bcr_patient_barcode", "vital_status"]
    table = [
        [*ids, "death_days_to", "last_contact_days_to"],
        [*ids, "days_to_death", "days_to_last_followup"],
        ["CDE_ID:", "CDE_ID:2003301", "CDE_ID:5", "CDE_ID:3165475", "CDE_ID:3008273"],
        *gdc_rows(blank="[Not Applicable]"),
    ]
    assert outcomes(table, time="death_days_to,last_contact_days_to") == OUTCOMES
    assert "with no slide" not in caplog.text


def cbioportal(header, rows):
    described = [['"Free" text, as; typed'] * len(header), ["STRING"] * len(header)]
    lines = [[name.title() for name in header], *described, ["1"] * len(header)]
    return [*([f"#{first}", *others] for first, *others in lines), header, *rows]


@pytest.mark.parametrize("is_edited", [False, True])
def test_cbioportals_patients(outcomes, is_edited):
    rows = [
        [patient, "1:DECEASED" if died else "0:LIVING", str(days)]
        for patient, (days, died) in zip(PATIENTS, OUTCOMES, strict=True)
    ]
    table = cbioportal(["PATIENT_ID", "OS_STATUS", "OS_MONTHS"], rows)
    if is_edited:
        table = [["My study"], table[0][::-1], *(row[::-1] for row in table[2:])]
    assert outcomes(table, time="OS_MONTHS", event="OS_STATUS") == OUTCOMES


@pytest.mark.parametrize("samples", [["P1-T01", "P1-T02", "P2-T01"], ["S7", "S8", "S9"]])
def test_cbioportals_samples_are_found_in_the_slides_ids(cohort, samples):
    patients = cbioportal(["PATIENT_ID", "SEX"], [["P1", "Male"], ["P2", "Female"]])
    rows = zip(["P1", "P1", "P2"], samples, "abc", strict=True)
    tables = patients, cbioportal(["PATIENT_ID", "SAMPLE_ID", "TYPE"], rows)
    found = cohort(*tables, ids=[f"{sample}_HE" for sample in samples])
    said = [(case.patient, case.cells["SEX"], case.cells["TYPE"]) for case in found.cases]
    assert said == [("P1", "Male", "a"), ("P1", "Male", "b"), ("P2", "Female", "c")]


def counts(cells, beside):
    rows = ([name, f'"{cell}"', f'"{beside}"'] for name, cell in zip("abc", cells, strict=True))
    return [["slide_id", "cells", "other"], *rows]


@pytest.mark.parametrize(
    ("separator", "cells", "beside", "expected"),
    [
        (";", ["751", "1.265", "2.000"], "10,38", [751, 1265, 2000]),
        (",", ["751", "1.265", "2.000"], "10,38", [751, 1265, 2000]),
        (",", ["751", "1,265", "2,000"], "10.38", [751, 1265, 2000]),
        (",", ["400", "949", "1,010"], "x", [400, 949, 1010]),
        (",", ["751", "1,265", "2,000,000"], "x", [751, 1265, 2e6]),
        (",", ["751", "1,265", "2,000.5"], "10,38", [751, 1265, 2000.5]),
        (";", ["751", "1'265", "2\u202f000,5"], "x", [751, 1265, 2000.5]),
        (";", ["7,5", "1,265", "2,000"], "10.38", [7.5, 1.265, 2]),
        (";", ["7", "1,265", "2,000"], "10,38", [7, 1.265, 2]),
        (";", ["0.751", "1.265", "2.000"], "10,38", [0.751, 1.265, 2]),
        (",", ["7.510", "1.265", "2.000"], "x", [7.51, 1.265, 2]),
    ],
)
def test_a_column_is_the_same_numbers_for_every_use(cohort, separator, cells, beside, expected):
    def match(**settings):
        return cohort(counts(cells, beside), ids="abc", separator=separator, **settings).cases

    kind = zoo.create("regression").reading("cells")
    assert kind.encode([case.labels for case in match(kind=kind)]) == expected
    for use in ("covariates", "report_by"):
        assert [as_number(case.cells["cells"]) for case in match(**{use: ["cells"]})] == expected
    assert len(match(where="cells>=1.5")) == sum(number >= 1.5 for number in expected)


@pytest.mark.parametrize(
    ("separator", "cells", "beside"),
    [
        (";", ["751", "1,265", "2,000"], "x"),
        (",", ["7", "1,265", "2,000"], "x"),
        (",", ["751", "1,265", "2000"], "x"),
        (",", ["751", "312,125", "400"], "x"),
        (",", ["751", "1.265", "2.000"], "x"),
        (";", ["7.510", "1.265", "2.000"], "x"),
        (",", ["7.510", "1.265", "2.000"], "1,2"),
        (";", ["7,5", "1,265", "2.5"], "x"),
    ],
)
def test_a_mark_in_doubt_is_refused_where_the_column_is_used(cohort, separator, cells, beside):
    table = counts(cells, beside)
    assert len(cohort(table, ids="abc", separator=separator).cases) == 3
    with pytest.raises(ZooError, match=r"row \d: 'cells' has .* thousands or decimals"):
        cohort(table, ids="abc", separator=separator, covariates=["cells"])


def test_a_typed_number_in_doubt_is_refused(cohort):
    table = counts(["751", "1.265", "2.000"], "10,38")
    for bound in ("1.000", "1,000"):
        with pytest.raises(ZooError, match="thousands or decimals"):
            cohort(table, ids="abc", separator=";", where=f"cells>={bound}")
    with pytest.raises(ZooError, match="thousands or decimals"):
        check_typed_numbers({"cells": "1,265"})


@pytest.mark.parametrize("typed", ["NORTH", "North.", "\uff2eorth"])
def test_a_word_typed_another_way_is_the_same_value(cohort, typed):
    sites = ["North", "North", typed, *["South"] * 3, *["West"] * 3]
    table = [["slide_id", "site"], *zip("abcdefghi", sites, strict=True)]
    assert len(cohort(table, ids="abcdefghi", where="site=north").cases) == 3
    assert group_rows("site", sites)["North"].tolist() == [0, 1, 2]
    items = [SplitItem(name, name, "any", {"site": site}) for name, site in table[1:]]
    first = make_folds(items, SlideRecipe(fold_by="site"))[0]
    assert [name for name in first if first[name] == "test"] == ["a", "b", "c"]


def test_a_role_typed_another_way_is_the_same_role():
    assert [read_role(cell, "") for cell in ("Train.", "\uff54est")] == ["train", "test"]


def test_a_recipe_may_list_its_times():
    assert SlideRecipe(time=BOTH.split(",")).time == BOTH


def test_a_flag_of_death_is_not_taken_for_its_time(outcomes):
    _, *rows = plain_table([])
    table = [["patient", "follow_up", "death", "dead"], *([*row, row[-1]] for row in rows)]
    assert outcomes(table, time="follow_up", event="death") == OUTCOMES


def test_an_outcome_that_is_blank_for_all_the_living_is_refused(outcomes):
    table = [[*row[:2], "" if row[2] == "0" else row[2]] for row in plain_table([])]
    with pytest.raises(ZooError, match="Nobody is censored"):
        outcomes(table, time="Time, days", event="status")


def test_a_sections_number_is_not_taken_for_a_sample(classes):
    table = [["patient_id", "sample_id", "label"], ["P01", "S1", "x"], ["P02", "S2", "y"]]
    assert classes(table, ids=["P01_S1", "P02_S1"]) == ["x", "y"]
