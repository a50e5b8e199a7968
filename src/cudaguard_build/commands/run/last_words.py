"""Reads what a failed command says about its own failure, when that is not a known CUDA error."""

import re
from collections.abc import Iterable

from ...native import decode

_BYTES, _LINES, _COLUMNS = 20_000, 12, 1000
_DIRECTORY = re.compile(r"(?<!\S)\S*/")
_TRAILER = re.compile(r"g?make\S*: |ninja: |-- Configuring incomplete|\s*note: |\s+at ")
_CUDA = re.compile(r"(?i)(?<![a-z])(cuda|gpus?(?![a-z])|nvcc|nvidia|cublas|cudnn)")
_COMPLAINT = re.compile(r"(?i)\b(no|not|cannot|unable|unavailable|missing|requir\w+|needs?|fail\w*)\b|n't")
_IS_NOT_THE_CAUSE = re.compile(r"(?i)warn|fall(ing|s)?.?back|\busing\b.*\bcpu\b|out of memory")
_COMPILE_ERROR = re.compile(r"\d\)?: (fatal )?error|undefined reference")
_MISTAKE = re.compile(
    r"\b(Syntax|Indentation|Name|Type|Value|Key|Index|Attribute|ZeroDivision|ModuleNotFound)Error\b"
    r"|error\[E\d+]"
    r"|(?i:^usage: |syntax error|(unknown|unrecognized|invalid) (option|argument|cmake command))|Parse error"
)
_OTHER_CAUSE = re.compile(
    r"(?i)assert|not ?found|not find|no (such file|module named|rule to make|space left)|does not exist"
    r"|permission denied"
)
_ASSERTS_A_STATUS = re.compile(r"assert.*(success\(|status|returncode|system\(|call\()")


class LastWords:
    """The end of a command's output."""

    def __init__(self, output: bytes) -> None:
        text = decode(output[-_BYTES:])
        self.have_a_compile_error = bool(_COMPILE_ERROR.search(text))
        before, error, after = text.rpartition("CMake Error")
        if error:  # whose message is wrapped, below its location
            message = re.split(r"\n(?=\S)", after)[0].partition("\n")[2]
            text = before + " ".join(message.split())
        lines = [each for each in text.splitlines() if each.strip()][-_LINES:]
        self._lines = [_DIRECTORY.sub("", each[:_COLUMNS]) for each in lines]
        self._last = next((each for each in reversed(self._lines) if not _TRAILER.match(each)), "")
        self.have_a_mistake = any(map(_MISTAKE.search, self._lines))  # which no setup can have caused

    @property
    def blame_cuda(self) -> bool:
        return bool(_CUDA.search(self._last)) and self._is_a_complaint()

    def blame(self, name: str) -> bool:
        """Return whether the last message complains about something with this name."""
        return bool(re.search(rf"(?i)\b{re.escape(name)}\b", self._last)) and self._is_a_complaint()

    def have_another_cause(self, paths: Iterable[str] = ()) -> bool:
        """Return whether there is an error that is about neither CUDA nor one of these files."""
        names = [each.rpartition("/")[2] for each in paths]
        # A wrapper may assert that its tool has succeeded.
        names += ["ssert"] if any(map(_ASSERTS_A_STATUS.search, self._lines)) else []
        others = (x for x in self._lines if not (_CUDA.search(x) or any(name in x for name in names)))
        return self.have_a_mistake or any(map(_OTHER_CAUSE.search, others))

    def _is_a_complaint(self) -> bool:
        return bool(_COMPLAINT.search(self._last)) and not _IS_NOT_THE_CAUSE.search(self._last)
