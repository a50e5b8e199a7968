"""What the setup.py and the sources of a torch extension show about its build."""

import ast
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..local_files import read_text
from ..machine.machine import Machine
from ..machine.nvcc_config import ExtensionHeaders
from ..machine.torch_trial import PYTHON_HEADER, is_toolkit_header
from ..python_env.import_trace import parse
from .includes import Includes, always_includes

_MAX_FILES, _MAX_SOURCES = 20_000, 300
_SOURCE_ENDINGS = (".cu", ".cpp", ".cc", ".cxx")
_NOT_ITS_SOURCES = re.compile(
    r"\..*|build|dist|third_?party|tests?|examples?|benchmarks?|.*venv|site-packages"
)
_OWN_ARCHITECTURES = re.compile(r"^[^#\n]*((compute|sm)_\d\d|arch\w*=(native|all))", re.MULTILINE)
_ARCHITECTURE_OPTION = re.compile(
    r"^[^#\n]*(-gencode|-arch=|--gpu-architecture|--generate-code)", re.MULTILINE
)
_ADDS_HEADERS = re.compile(
    r"include_dirs|[\"']-(I|isystem)|CPATH|INCLUDE_PATH|CUDA_INC_PATH|C\w*FLAGS|CUDA_HOME\W*="
)
_ADDS_LIBRARIES = re.compile(
    r"library_dirs|[\"',]-L|LDFLAGS|LIBRARY_PATH|cudart|optional\W*[=:]|build_extension"
)
_BUILDS = ("setup", "run", "run_command", "main")
_CATCHES_ONLY_A_DOWNLOAD = re.compile(r"\(?([\w.]*(HTTP|URL|Import|ModuleNotFound)Error,? ?)+\)?")


@dataclass(frozen=True)
class ExtensionProject:
    """A directory that may hold a setup.py. With an empty `directory`, nothing is known about the project."""

    machine: Machine
    directory: str = ""

    @cached_property
    def setup_code(self) -> str:
        return read_text(f"{self.directory}/setup.py") if self.directory else ""

    @property
    def names_architectures(self) -> bool:
        return bool(_OWN_ARCHITECTURES.search(self.setup_code))

    @property
    def may_compute_architectures(self) -> bool:
        return bool(_ARCHITECTURE_OPTION.search(self.setup_code))

    @property
    def standard(self) -> str:
        """The newest -std option in setup.py, which replaces torch's."""
        return max(re.findall(r"-std=c\+\+\d\d", re.sub("#.*", "", self.setup_code)), default="")

    @property
    def must_link_cudart(self) -> bool:
        """Whether its build is certain to fail if the linker does not find libcudart where torch looks."""
        code = self.setup_code
        tries = (each for each in ast.walk(parse(os.fsencode(code))) if isinstance(each, ast.Try))
        is_plain = "CUDAExtension" in code and not _ADDS_LIBRARIES.search(code)
        return is_plain and not any(map(_survives_a_failed_build, tries))

    @cached_property
    def sources(self) -> list[str]:
        """The sources that setup.py names, or else all that its patterns may match."""
        paths = itertools.islice(self._files() if self.setup_code else (), _MAX_FILES)
        found = [each for each in paths if each.endswith(_SOURCE_ENDINGS)]
        named = list(filter(self._is_named, found))
        return (named if any(each.endswith(".cu") for each in named) else found)[:_MAX_SOURCES]

    def _files(self) -> Iterator[str]:
        for parent, directories, names in self.machine.fs.walk(self.directory):
            directories[:] = [each for each in directories if not _NOT_ITS_SOURCES.fullmatch(each)]
            yield from (f"{parent}/{name}" for name in sorted(names))

    def _is_named(self, path: str) -> bool:
        return bool(re.search(rf"[\"'/]{re.escape(os.path.basename(path))}[\"']", self.setup_code))

    def headers(self, torch_dirs: Iterable[str]) -> tuple[ExtensionHeaders, ExtensionHeaders]:
        """Return the headers of torch, CUDA and Python that the build must find, and all that it may need."""
        includes, torch_dirs = Includes(self.machine, ()), tuple(torch_dirs)
        own_dirs = tuple(dict.fromkeys([self.directory, *map(os.path.dirname, self.sources)]))
        own_dirs += tuple(f"{each}/include" for each in own_dirs)

        def is_wanted(header: str) -> bool:
            is_torchs = any(self.machine.fs.is_file(f"{each}/{header}") for each in torch_dirs)
            return is_torchs or header == PYTHON_HEADER or is_toolkit_header(header)

        reach = {x: includes.of(x, own_dirs, is_cuda=False).outside for x in self.sources}
        possible = [(source, x) for source, names in reach.items() for x in filter(is_wanted, names)]
        is_plain = self.must_link_cudart and not _ADDS_HEADERS.search(self.setup_code)
        is_plain = is_plain and not re.search(r"\bif\b(?! __name__)", self.setup_code)
        certain = [x for x in possible if is_plain and self._is_named(x[0]) and always_includes(*x)]
        return _by_language(certain), _by_language(possible)


def _by_language(pairs: list[tuple[str, str]]) -> ExtensionHeaders:
    return ExtensionHeaders(
        tuple(dict.fromkeys(header for source, header in pairs if not source.endswith(".cu"))),
        tuple(dict.fromkeys(header for source, header in pairs if source.endswith(".cu"))),
    )


def _survives_a_failed_build(statement: ast.Try) -> bool:
    calls = (each for body in statement.body for each in ast.walk(body) if isinstance(each, ast.Call))
    builds = any(any(word in ast.unparse(each.func).rpartition(".")[2] for word in _BUILDS) for each in calls)
    caught = (ast.unparse(each.type) if each.type else "" for each in statement.handlers)
    return builds and not all(map(_CATCHES_ONLY_A_DOWNLOAD.fullmatch, caught))
