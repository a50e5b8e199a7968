"""bitsandbytes, which opens the library that was built for torch's CUDA, and only logs a failure."""

import re
from collections.abc import Iterator

from ...edits import SetVariable
from ...report import Evidence
from ..hook import Hook, ImportContext, OnWindows
from ..interpreter import Interpreter
from ..outcome import Effect

_NAME, _VARIABLE = "bitsandbytes", "BNB_CUDA_VERSION"
_PREFIX = "bitsandbytes/libbitsandbytes_cuda"


def _ending(context: ImportContext) -> str:
    return ".dll" if context.start.dlls else ".so"


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    file = context.start.python.locate("bitsandbytes/cextension.py")
    if not (file and context.after_torch):
        return
    if not context.torch_cuda or context.is_replaced("torch"):
        yield context.start.then(_NAME, _NAME)  # it uses its CPU library
        return
    code, cuda = context.machine.fs.read_text(file), context.torch_cuda.replace(".", "")
    names = " ".join(each.relative for each in context.own(_PREFIX))
    shipped = sorted(re.findall(r"cuda(\d+)\.(?:so|dll)", names))
    usual = cuda
    if "def _find_cuda_libs" in code:  # this release takes the nearest of the same major
        alike = [each for each in shipped if each[:2] == cuda[:2]]
        usual = max((each for each in alike if each <= cuda), default=next(iter(alike), cuda))

    prefix = file.replace("bitsandbytes/cextension.py", _PREFIX)
    # Older releases treat an empty value as unset. The statement reads the variable, which a fix may change.
    takes_empty = "override_value is not None" in code
    reads = f"os.getenv({_VARIABLE!r}, {usual!r})" + ("" if takes_empty else f" or {usual!r}")
    statement = f"import ctypes, os; ctypes.CDLL({prefix!r} + ({reads}) + {_ending(context)!r})"

    def attempt(release: str) -> Interpreter:
        assert context.after_torch
        interpreter = context.after_torch.then(_NAME, _NAME, statement)
        interpreter.on_first_use(interpreter.open(f"{prefix}{release}{_ending(context)}"), Effect.NO_GPU)
        return interpreter

    value = context.machine.env.get(_VARIABLE)
    chosen = usual if value is None or not (value or takes_empty) else value
    interpreter = attempt(chosen)
    variable_is_cause = chosen != usual and not interpreter.is_acceptable and attempt(usual).is_acceptable
    if variable_is_cause or chosen not in shipped:
        interpreter.outcomes = []
        _report(interpreter, context, chosen, shipped, variable_is_cause)
    yield interpreter


def _report(
    run: Interpreter, context: ImportContext, chosen: str, shipped: list[str], variable_is_cause: bool
) -> None:
    library, cuda = f"libbitsandbytes_cuda{chosen}{_ending(context)}", context.torch_cuda or ""
    nearest = max((each for each in shipped if each[:2] == cuda[:2]), default=None)
    if variable_is_cause:
        flaw = "which fails to load" if chosen in shipped else "which it does not include"
        cause, value = f"{_VARIABLE}={chosen} makes it load {library}, {flaw}", None
    else:
        cause, value = f"it does not include {library}", nearest
    releases = ", ".join(f"{each[:-1]}.{each[-1]}" for each in shipped) or "no CUDA version"
    run.report(
        "package-mismatch",
        Effect.NO_GPU,
        f"{_NAME} {Effect.NO_GPU.value}: {cause}",
        (Evidence("torch", f"built for CUDA {cuda}"), Evidence("includes", f"libraries for {releases}")),
        remedies=((SetVariable(_VARIABLE, value),),) if variable_is_cause or nearest else (),
        alternatives=() if variable_is_cause else (f"install a {_NAME} release that supports CUDA {cuda}",),
    )


HOOK = Hook(_NAME, simulate, modules=(_NAME,), on_windows=OnWindows())
