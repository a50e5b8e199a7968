"""A one-layer image around a tiny program that needs a stand-in cudart."""

import io
import json

from cudaguard_build import probe
from support.images import base_system, docker_archive, layer_of, start
from support.sandbox import valid_report
from support.world import World

CALLS_CUDA = "int cudaMalloc(); int main() { return cudaMalloc(); }"
# Like the real one, it opens the driver by name, and fails with error 34 on a stub and 35 without a driver.
_CUDART = """
void *dlopen(), *dlsym();
int cudaMalloc() {
  void *driver = dlopen("libcuda.so.1", 2);
  return !driver ? 35 : ((int (*)())dlsym(driver, "cuMemCreate"))();
}
"""


class SmallImage(World):
    """Files are named as in the image, without the leading slash. Nothing leads the loader to its cudart."""

    def __init__(self, root):
        root.mkdir()
        super().__init__(base_system(root))
        self.cudart = self.library("opt/nv/libcudart.so.13", _CUDART)
        self.program("app/server")
        self.config = {"Entrypoint": ["/app/server"], "WorkingDir": "/"}
        self.env = {"PATH": "/usr/local/bin:/usr/bin"}

    def program(self, name, *flags, code=CALLS_CUDA):
        return self.compile(name, code, self.cudart, *flags)

    def write(self, name, text, mode=0o755):
        self.path(name).write_text(text)
        self.path(name).chmod(mode)

    def register(self, directory="/opt/nv", name="cuda"):
        self.write(f"etc/ld.so.conf.d/{name}.conf", f"{directory}\n", 0o644)
        return self

    @property
    def variables(self):
        return [f"{name}={value}" for name, value in self.env.items()]

    def archive(self, **options):
        return docker_archive([layer_of(self.root)], Env=self.variables, **self.config, **options)

    def report(self, *paths, **options):
        return probe(*paths, image=io.BytesIO(self.archive()), env={}, **options)

    def probe(self, *paths, **options):
        return valid_report(json.dumps(self.report(*paths, **options).to_dict()))

    def starts(self):
        """Start it for real. That adds the driver to its files, so a test does this last."""
        command = [*self.config.get("Entrypoint", ()), *self.config.get("Cmd", ())]
        return start(self.root, command, self.variables, self.config["WorkingDir"]).returncode == 0
