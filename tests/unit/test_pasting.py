"""A log means the same however it was pasted, and what the guard does not know is quoted."""

import bz2
import gzip
import html
import io
import json
import lzma
import textwrap

import pytest

import cudaguard_build
from cudaguard_build.errors import InputError
from cudaguard_build.logs.clues import find_clues
from cudaguard_build.logs.patterns import Pattern, Text
from cudaguard_build.logs.stream import windows

LOGS = {
    "ld": "/usr/bin/ld: warning: libcudart.so.13, needed by ./libk.so, not found (try using -rpath)\n"
    "/usr/bin/ld: ./libk.so: undefined reference to `cudaFree@libcudart.so.13'\n",
    "loader": "./a: error while loading shared libraries: libcudart.so.13: cannot open shared object file\n",
    "nvcc": "[1/2] Building k.o\nnvcc fatal   : Unsupported gpu architecture 'compute_61'\n",
    "header": "h.c:1:10: fatal error: cuda_runtime.h: No such file or directory\n"
    "    1 | #include <cuda_runtime.h>\n",
    "cupy": "Traceback (most recent call last):\n"
    "CUDARuntimeError: cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime\n",
}


def wrapped(text):
    parts = (textwrap.wrap(each, 36, break_on_hyphens=False) for each in text.splitlines())
    return "".join(f"{line}\n" for part in parts for line in part)


def each_line(form):
    return lambda text: "".join(form.format(line) + "\n" for line in wrapped(text).splitlines())


def docker_json(text):
    records = ({"log": f"{x}\n", "stream": "stderr"} for x in text.splitlines())
    return "\n".join(map(json.dumps, records)).replace("<", "\\u003c")


PASTES = {
    "wrapped": wrapped,
    "docker": each_line("#12 3.456 {}"),
    "docker's summary": each_line("3.456 {}"),
    "compose": each_line("web-1  | {}"),
    "actions": each_line("2025-01-02T03:04:05.1234567Z {}"),
    "jenkins": each_line("[2025-01-02T03:04:05.123Z] {}"),
    "actions and docker": each_line("2025-01-02T03:04:05.1234567Z #12 3.456 {}"),
    "journal": each_line("Jan  2 03:04:05 box app[12]: {}"),
    "vllm": each_line("(EngineCore_0 pid=7) ERROR 01-02 03:04:05 [core.py:70] {}"),
    "quoted": each_line("> {}"),
    "quoted twice": each_line("> > {}"),
    "box": each_line("\u2502 {:40} \u2502"),
    "ascii box": each_line("| {:40} |"),
    "coloured": each_line("\x1b[31m{}\x1b[0m"),
    "json": lambda text: json.dumps({"error": wrapped(text)}),
    "json twice": lambda text: json.dumps({"log": json.dumps({"error": wrapped(text), "a": '"'})}),
    "json lines": docker_json,
    "repr": lambda text: repr(wrapped(text).encode()),
    "notebook": lambda text: json.dumps({"text": wrapped(text).splitlines(keepends=True)}, indent=1),
    "notebook's traceback": lambda text: json.dumps(each_line("\x1b[0;31m{}")(text).splitlines(), indent=1),
    "html": lambda text: html.escape(wrapped(text)).replace("\n", "<br>"),
    "xhtml": lambda text: html.escape(wrapped(text)).replace(" ", "&nbsp;").replace("\n", "<br />"),
    "crlf": lambda text: wrapped(text).replace("\n", "\r\n"),
    "linked": lambda text: text.replace("libcudart.so", "[libcudart.so](http://libcudart.so/)"),
    "one line": lambda text: text.replace("\n", " "),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "latin-1": lambda text: f"d\xe9but\n{text}".encode("latin-1"),
}


def explained(log):
    return cudaguard_build.diagnose(io.BytesIO(log if isinstance(log, bytes) else log.encode()), env={})


def meaning(log):
    return [(each.code, each.message, each.libraries) for each in explained(log).findings]


@pytest.mark.parametrize("paste", PASTES)
def test_a_log_means_the_same_however_it_was_pasted(paste):
    for log in LOGS.values():
        assert meaning(PASTES[paste](log)) == meaning(log) != [], log


def test_an_escaped_line_may_begin_with_nvcc_and_a_windows_path_may_hold_it():
    def lines(log):
        return next(windows(io.BytesIO(log.encode()))).lines.split()

    assert lines(r"a\nnvcc b\nvalue C:\bin\nvcc.exe") == ["a", "nvcc", "b", "value", r"C:\bin\nvcc.exe"]


@pytest.mark.parametrize(
    "line",
    [
        "/usr/bin/ld\xa0: ./libk.so\xa0: référence indéfinie vers «\xa0cudaFree@libcudart.so.13\xa0»",
        "/usr/bin/ld: ./libk.so: referencia a `cudaFree@libcudart.so.13' sin definir",
        "/usr/bin/ld: ./libk.so: невизначене посилання «cudaFree@libcudart.so.13»",
    ],
)
def test_a_linker_in_another_language(line):
    assert meaning(line) == meaning(LOGS["ld"])


@pytest.mark.parametrize(
    ("compress", "tool"),
    [(gzip.compress, "zcat"), (lzma.compress, "xzcat"), (lambda data: bz2.compress(data, 1), "bzcat")],
)
def test_a_compressed_log_is_refused(compress, tool):
    with pytest.raises(InputError, match=f"compressed.* {tool} "):
        explained(compress(LOGS["ld"].encode()))


@pytest.mark.parametrize(
    "prose",
    [
        "I installed CUDA 12.4 and cuDNN, and libcudart.so.12 is in /usr/local/cuda/lib64. Is that right?",
        "If you get an undefined reference to a CUDA function, link the runtime.",
        "Does this need nvcc? My driver is 535, and the GPU is an RTX 3060.",
    ],
)
def test_prose_is_no_failure(prose):
    assert not explained(prose).failed


@pytest.mark.parametrize(
    "line",
    [
        "nvcc fatal : Unknown option '--bogus'",
        "FrobError: the CUDA frobnicator has jammed",
        "Failed to frobnicate the CUDA context",
        "cuda frobnicator: unable to start",
    ],
)
def test_an_unknown_error_line_is_quoted_with_a_next_command(line):
    harmless = (
        "[ 1%] Building CUDA object CMakeFiles/k.dir/error.cu.o\n"
        "nvcc -Werror all-warnings -Xcompiler -Wno-error=unused -c k.cu\n"
        "-- Performing Test CUDA_HAS_FLAG - Failed\n"
    )
    report = explained(f"{harmless}{line}\nmake: *** [k.cu.o] Error 1\n")
    assert not report.failed and line in report.statement and "cudaguard probe" in report.statement
    assert "mentions CUDA" not in explained(f"{harmless}error: no rule for x\n").statement


@pytest.mark.parametrize("margin", ["    289 ", "\u2502   289 \u2502   \u2502"])
def test_the_source_around_a_frame_is_no_failure(margin):
    assert not explained(f'{margin}    raise AssertionError("Torch not compiled with CUDA enabled")').failed


def test_a_number_too_long_for_an_entity():
    assert explained(f"&#{'9' * 5000};\n{LOGS['ld']}").failed


def test_an_error_line_is_found_after_many_others():
    assert "jammed" in explained("error: no\n" * 5000 + "error: CUDA has jammed\n").statement


@pytest.mark.parametrize(
    ("pattern", "log"),
    [
        (r"(?:one|two) three", "two three"),
        (r"one|two", "two"),
        (r"one (?:two )?three", "one three"),
        (r"one (?:two ){0,2}three", "one three"),
        (r"one(?! two)", "one"),
        (r"(?<!two )(?P<name>one)", "one"),
        (r"ones? \(two\)? [(|]\bthree\d{1,2}", "one (two (three4"),
        (r"one_two", "onetwo"),
    ],
)
def test_the_quick_test_for_words_rules_out_no_match(pattern, log):
    assert any(Pattern(pattern).matches(Text(next(windows(io.BytesIO(log.encode()))))))


@pytest.mark.parametrize(
    "line",
    [
        "/usr/bin/ld : ne peut pas trouver -lcudart : Aucun fichier ou dossier de ce type",
        "/usr/bin/ld: -lcudart kann nicht gefunden werden: Datei oder Verzeichnis nicht gefunden",
        "OSError: libcudart.so.12: Kann die Shared-Object-Datei nicht öffnen",
    ],
)
def test_a_missing_library_in_another_language(line):
    assert any(clue.library.startswith("libcudart.so") for clue in find_clues(io.BytesIO(line.encode())))
