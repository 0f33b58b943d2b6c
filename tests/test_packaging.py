import re
import tomllib

import pytest


@pytest.fixture
def project(pytestconfig):
    return tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]


def test_dependencies_have_lower_bounds_and_no_pin_or_url(project):
    assert all(re.fullmatch(r"[\w\[\],-]+>=[\d.]+", each) for each in project["dependencies"])


def test_each_dependency_has_its_tested_version(project, pytestconfig):
    tested = re.findall(r"(?m)^([\w-]+)==", (pytestconfig.rootpath / "constraints.txt").read_text())
    wanted = project["dependencies"] + project["optional-dependencies"]["dev"]
    assert {re.match(r"[\w-]+", each)[0] for each in wanted} <= set(tested)
