"""Limits on input size and time. Each is far above what real software needs; see docs/limits.md."""

from .errors import CannotCheck

NAME_BYTES = 4096  # of a library or a version: the kernel opens no longer path
TEXT_BYTES = 1 << 20  # of a symbol or a search path
TABLE_ENTRIES = 1 << 15  # of a dynamic section or a file's versions
SYMBOLS = 1 << 21
SYMBOL_BYTES = 64 << 20  # of all the names that are read from one file
HASH_CHAIN = 1000
LIBRARIES = 2000  # in one process or link
PATH_ENTRIES = 10_000  # of one search path
PLACES = 500_000  # that one load or link may look in
TOOL_OUTPUT = 64 << 20
CACHE_ENTRIES = 50_000
NESTING = 32  # of linker scripts, response files and the includes of ld.so.conf
EXPRESSION_DEPTH = 100  # of generator expressions
IMAGE_BYTES = 512 << 30  # of all layers, after decompression
IMAGE_KEPT_BYTES = 64 << 30  # of the programs, libraries and scripts among those
IMAGE_TEXT_BYTES = 16 << 20  # of one script, of all the JSON that is read, and of padding or holes
IMAGE_HEADER_BYTES = 1 << 20  # of the tar headers of one entry, as in Go's reader
IMAGE_ENTRIES = 1_000_000  # an entry counts once more for each 256 characters of its paths
IMAGE_DEPTH = 128  # of directories
IMAGE_BLOBS = 2000  # the layers and other files of an archive
IMAGE_MANIFESTS = 200
TRIAL_SECONDS = 60  # of wall time, for the trial builds of one check together
TRIAL_STEP_SECONDS = 20  # of one tool


def exceeded(subject: str, limit: int, unit: str) -> CannotCheck:
    return CannotCheck(f"{subject} has over {limit:,} {unit}, which exceeds cudaguard's limit")
