import json
import re
import runpy

import jsonschema
import pytest
from support.parts import CHECKOUT
from support.sandbox import valid_report

from cudaguard_build import Finding, Report, limits
from cudaguard_build.checks import CHECKS
from cudaguard_build.explanations import explanation


@pytest.mark.parametrize(
    "script",
    ["docs/write_cli.py", "docs/write_findings.py", "docs/write_schema.py", "cmake/write_protocol.py"],
)
def test_a_generated_page_is_up_to_date(script):
    writer = runpy.run_path(str(CHECKOUT / script))
    assert writer["PAGE"].read_text() == writer["page"]()


@pytest.mark.parametrize("code", CHECKS)
def test_each_finding_has_an_example(code):
    assert re.search(rf"\nExample: .*\n\n    (error|warning|note)\[{code}\]: ", explanation(code))


def test_the_schema_allows_new_keys_and_no_other_severity():
    report = Report("x", findings=(Finding("code", "error", "link", "message"),)).to_dict()
    assert valid_report(json.dumps({**report, "later": 1}))["later"] == 1
    with pytest.raises(jsonschema.ValidationError):
        valid_report(json.dumps(report).replace('"error"', '"fatal"'))


def test_the_manual_names_every_key_of_the_report():
    keys = re.findall(r'"(\w+)": {', (CHECKOUT / "docs/report.schema.json").read_text())
    page = (CHECKOUT / "docs/report.md").read_text()
    assert {key for key in keys if f"`{key}`" not in page} == {"properties", "items", "additionalProperties"}


def test_the_manual_states_every_limit():
    page = (CHECKOUT / "docs/limits.md").read_text()
    for value in (value for name, value in vars(limits).items() if name.isupper()):
        assert (
            f"{value:,}" in page
            or f"{value / (1 << 20):g} MiB" in page
            or f"{value / (1 << 30):g} GiB" in page
        )


def test_every_link_leads_somewhere():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
