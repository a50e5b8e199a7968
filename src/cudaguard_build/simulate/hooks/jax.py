"""JAX, whose plugin opens CUDA's libraries when it looks for devices. If that fails, JAX uses the CPU."""

import re
from collections.abc import Iterator

from ... import catalog
from ...edits import ChangePackage
from ...machine.versions import numbers
from ...python_env.distributions import Package
from ...python_env.requirements import requirements_under_any_extra
from ..hook import Hook, ImportContext
from ..interpreter import Interpreter
from ..outcome import Effect

_PRELOAD = re.compile(r'^\s+_load\("(\w+)", \[(.*?)\]', re.MULTILINE)
_OPENS = ("cudart", "cublas", "cusparse", "cufft", "cusolver", "cupti")
# The calls that JAX's own version check makes. That check itself would also need a GPU.
_GET_VERSIONS = """import jax_plugins.xla_cuda{0} as plugin; getattr(plugin, '_load_nvidia_libraries', int)()
import jaxlib, jax_cuda{0}_plugin._versions as v, jax_cuda{0}_plugin.version as own
assert own.__version__ == jaxlib.__version__, 'the plugin and jaxlib have different versions'
[getattr(v, x + '_get_version')() for x in 'cudnn cufft cupti cublas cusparse cusolver'.split()]
""".strip().replace("\n", "; ")


def simulate(context: ImportContext) -> Iterator[Interpreter]:
    python = context.start.python
    for name, package in context.packages.items():
        major = built_for(package) if name.endswith("-plugin") else None
        directory = major and python.locate(f"jax_plugins/xla_cuda{major}")
        plugin = directory and context.binary(f"jax_plugins/xla_cuda{major}/xla_cuda_plugin.so")
        if not (major and plugin):
            continue
        interpreter = context.start.then("JAX", name, _GET_VERSIONS.format(major))
        for module, names in _PRELOAD.findall(context.machine.fs.read_text(f"{directory}/__init__.py")):
            for library in re.findall(r'"(.*?)"', names):
                if path := interpreter.in_wheels([f"nvidia/{module}/lib"], library):
                    interpreter.open(path)  # JAX ignores a failure here
        sonames = [catalog.soname(stem, int(major)) for stem in _OPENS]
        for requirement in requirements_under_any_extra(python, package):
            if requirement.name.startswith("nvidia-cudnn") and requirement.floor:
                sonames.append(f"libcudnn.so.{requirement.floor[0]}")
        for soname in dict.fromkeys(filter(None, sonames)):
            interpreter.on_first_use(interpreter.open_by_name(soname, plugin), Effect.FALLS_BACK)
        jaxlib = context.packages.get("jaxlib")
        if jaxlib and numbers(jaxlib.version) != numbers(package.version):
            interpreter.report(
                "package-mismatch",
                Effect.FALLS_BACK,
                f"JAX will not use {name} {package.version}, because jaxlib is {jaxlib.version}",
                symptom="is not compatible with the installed jaxlib version",
                remedies=[(ChangePackage(name, jaxlib.version),)],
                alternatives=[f"install jax and jaxlib {package.version}"],
            )
        yield interpreter


def built_for(package: Package) -> str | None:
    return next(iter(re.findall(r"^jax-cuda(\d+)-", package.name)), None)


HOOK = Hook(r"jax-cuda\d+-plugin", simulate, ("jax_plugins",), built_for)
