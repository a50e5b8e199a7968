"""Why an image cannot be read. The messages do not name the image."""


class Damaged(Exception):
    """Some part of the image is not valid."""


class NoManifest(Exception):
    """The archive holds something other than an image, most likely the files of a container."""


class TooLarge(Exception):
    def __init__(self, limit: int, unit: str) -> None:
        super().__init__(f"has over {limit:,} {unit}, which exceeds cudaguard's limit")
