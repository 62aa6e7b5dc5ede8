import pytest
import yaml
from jsonschema import Draft7Validator

from lelyc.tables import api
from tables.commands.projects import CASES, PLAIN, PROJECT


@pytest.mark.parametrize("name", CASES)
def test_a_project_is_accepted_or_refused_and_editors_agree(name, tmp_path):
    case, options = CASES[name], api.Options(tmp_path)
    case.write(tmp_path)

    report = api.validate(options=options).report

    assert (not report.errors) == case.valid, report.summary()
    if case.valid:
        spec, project = (Draft7Validator(api.schema(k, options)) for k in ("spec", "project"))
        project.validate(yaml.safe_load(case.project or PROJECT))
        for path in tmp_path.glob("tables/*.yml"):
            spec.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize("name", ["unknown_key", "number_for_text", "unmanaged_key"])
def test_an_editor_marks_what_validate_refuses(name, tmp_path):
    CASES[name].write(tmp_path)
    schema = api.schema("spec", api.Options(tmp_path))
    Draft7Validator.check_schema(schema)

    assert Draft7Validator(schema).is_valid(yaml.safe_load(PLAIN))
    assert not Draft7Validator(schema).is_valid(yaml.safe_load(CASES[name].spec))
