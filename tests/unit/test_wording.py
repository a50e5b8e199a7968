"""Messages and the manual use the standard terms of the field."""

import ast
import re

from support.parts import CHECKOUT

JARGON = re.compile(r"\b(folders?|mend(s|ed)?|judge[sd]?|faults?|doomed|the guard|in sight)\b(?![-`}])", re.I)


def messages(path):
    """Yield each string with a space in it, except docstrings."""
    tree = ast.parse(path.read_text())
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and id(node) not in skipped and " " in str(node.value):
            yield str(node.value)


def test_no_message_has_jargon():
    texts = [text for path in (CHECKOUT / "src").rglob("*.py") for text in messages(path)]
    assert len(texts) > 1000 and [text for text in texts if JARGON.search(text)] == []


def test_no_page_for_users_has_jargon():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    found = [(page.name, each[0]) for page in pages for each in JARGON.finditer(page.read_text())]
    assert [each for each in found if each[0] != "developing.md"] == []
