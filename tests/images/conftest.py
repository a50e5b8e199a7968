import pytest
from support.small_image import SmallImage


@pytest.fixture
def image(tmp_path):
    return SmallImage(tmp_path / "root")
