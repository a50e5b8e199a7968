import pytest
from support import parts


@pytest.fixture(autouse=True)
def nothing_is_downloaded(request, monkeypatch):
    """This folder is the quick subset, which works offline."""
    assert not {"toolkit", "sandbox"} & set(request.fixturenames), "this test belongs in another folder"
    monkeypatch.setattr(parts, "once", lambda name, make: pytest.fail(f"a unit test may not fetch {name}"))
