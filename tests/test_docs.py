import re
import runpy

from support.parts import CHECKOUT


def test_the_page_of_findings_is_that_of_the_checks():
    writer = runpy.run_path(str(CHECKOUT / "docs/write_findings.py"))
    assert writer["PAGE"].read_text() == writer["page"]()


def test_every_link_leads_somewhere():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
