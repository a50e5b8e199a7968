"""JAX, whose plugin opens CUDA's libraries when it first looks for devices."""

import re
from collections.abc import Iterator

from ... import catalog
from ...elf.binary import Binary
from ...host import read_text
from ...python_env.requirements import requirements_under_any_extra
from ..hook import BlindSpot, Hook, ImportContext
from ..interpreter import Interpreter

_PRELOAD = re.compile(r'^\s+_load\("(\w+)", \[(.*?)\]', re.MULTILINE)
_OPENS = ("cudart", "cublas", "cusparse", "cufft", "cusolver")


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    start, python = context.start, context.start.python
    for name, package in python.packages.items():
        match = re.fullmatch(r"jax-cuda(\d+)-plugin", name)
        folder = match and python.locate(f"jax_plugins/xla_cuda{match[1]}")
        plugin = folder and start.files.open(f"{folder}/xla_cuda_plugin.so")
        if not match or not isinstance(plugin, Binary):
            continue
        interpreter = start.then("JAX on the GPU", name)
        for module, names in _PRELOAD.findall(read_text(f"{folder}/__init__.py")):
            for library in re.findall(r'"(.*?)"', names):
                if path := interpreter.in_wheels([f"nvidia/{module}/lib"], library):
                    interpreter.open(path)  # JAX ignores a failure here
        sonames = [catalog.soname(stem, int(match[1])) for stem in _OPENS]
        for requirement in requirements_under_any_extra(python, package):
            if requirement.name.startswith("nvidia-cudnn") and (
                floor := re.search(r"[>=]=(\d+)", requirement.specifier)
            ):
                sonames.append(f"libcudnn.so.{floor[1]}")
        for soname in dict.fromkeys(filter(None, sonames)):
            interpreter.on_first_use(interpreter.outcome(interpreter.process.dlopen_name(soname, plugin)))
        yield interpreter


HOOK = Hook(
    r"jax-cuda\d+-(plugin|pjrt)",
    simulate,
    blind_spot=BlindSpot("load", "its need of CUPTI, and of a jaxlib of its own release, is not judged"),
)
