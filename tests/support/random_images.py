"""Small random images of several layers, made of real programs and libraries that gcc builds."""

import functools
import io
import json
import os
import random
import shutil
import tarfile
from dataclasses import dataclass, field

from support import images
from support.parts import call
from support.world import World

SYSTEM = f"/{images.LIBRARY_DIR}"
CUDA = "/usr/local/cuda/lib64"
STUBS, COMPAT = f"{CUDA}/stubs", "/usr/local/cuda/compat"
HOMES = ["/app", "/app/lib", "/opt/lib", "/usr/local/lib", CUDA, SYSTEM]
_RELATIVE = ["", ".", "lib", "../app/lib", "opt/lib"]
_FROM_ORIGIN = ["$ORIGIN", "$ORIGIN/lib", "${ORIGIN}/../opt/lib", "$ORIGIN/../lib"]
_OPENS_THE_DRIVER = """
void *dlopen(const char *, int), *dlsym(void *, const char *);
static int open_driver() {
  void *driver = dlopen("libcuda.so.1", 2);
  return driver ? ((int (*)()) dlsym(driver, "cuInit"))() : 35;
}
"""
# What nvcc and a static cudart of CUDA 13 leave in a file.
_STATIC_CUDART = """
const char code[16] __attribute__((section(".nv_fatbin"))) = "";
const char *names[] = {"cudaErrorCudartUnloading", "cudaMemDiscardBatchAsync_ptsz"};
int shm_open(), (*imported)() = shm_open;
"""
# The host's driver answers 100, "no device". A stub answers 34, and a driver for another kernel module 803.
_MAIN = """
int printf(const char *, ...), engine();
int main() { int answer = engine(); printf("cuInit: %d", answer); return answer != 100; }
"""


def link(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def directory_entry():
    return {"type": tarfile.DIRTYPE, "mode": 0o755}


class Parts:
    """Builds each file once."""

    def __init__(self, directory):
        self.world = world = World(directory)
        self.base = images.layer_of(images.base_system(directory / "base"))
        self.built = functools.cache(self._build)
        self.stale_cache = functools.cache(self._stale_cache)
        gomp, versions = "int gomp() { return 0; }", "GOMP_1.0 { gomp; };"
        newer = f"{gomp} int gomp_5() {{ return 0; }}"
        cudart = f"{_OPENS_THE_DRIVER} int cudaInit() {{ return open_driver(); }}"
        stub = "int cuInit() { return 34; }"
        self.files = {
            "old gomp": world.library("old/libgomp.so.1", gomp, versions=versions),
            "gomp": world.library("libgomp.so.1", newer, versions=f"{versions} GOMP_5.0 {{ gomp_5; }};"),
            "cudart": world.library("libcudart.so.13", cudart, versions="libcudart.so.13 { cudaInit; };"),
            "old cudart": world.library("libcudart.so.12", cudart, versions="libcudart.so.12 { cudaInit; };"),
            "stub": world.compile("libcuda.so", stub, "-shared", "-nostdlib", "-Wl,-soname,libcuda.so.1"),
            "old driver": world.library("libcuda.so.1", "int cuInit() { return 803; }"),
        }

    def __getitem__(self, name):
        return self.files[name].read_bytes()

    def _build(self, name, code, libraries, search_path):
        flags = [self.files[each] for each in libraries] + list(search_path)
        if name == "server":
            return self.world.compile(name, code, *flags, "-Wl,-rpath-link,@").read_bytes()
        return self.world.library(name, code, *flags).read_bytes()

    def user_of_cuda(self, name, way, gomp, search_path):
        """Return the program or library that calls the driver: directly, through cudart, or with dlopen."""
        code, function, libraries = {
            "links": ("int cuInit();", "cuInit", ["stub"]),
            "cudart": ("int cudaInit();", "cudaInit", ["cudart"]),
            "dlopen": (_OPENS_THE_DRIVER + _STATIC_CUDART, "open_driver", []),
        }[way]
        more = f"int {gomp}(); {gomp}();" if gomp else ""
        code += f"int engine() {{ {more} return {function}(); }}" + (_MAIN if name == "server" else "")
        return self.built(name, code, (*libraries, *["gomp"] * bool(gomp)), search_path)

    def user_of_engine(self, search_path):
        if "engine" not in self.files:
            code = "int engine() { return 0; }"
            self.files["engine"] = self.world.library("to-link/libengine.so", code)
        return self.built("server", _MAIN, ("engine",), search_path)

    def _stale_cache(self, directory):
        """Return the ld.so.cache of an earlier layer, in which every library was in one directory."""
        root = self.world.root / "earlier"
        (root / "etc").mkdir(parents=True)
        (root / "etc/ld.so.conf").write_text(directory)
        (place := root / directory.lstrip("/")).mkdir(parents=True)
        for name in "gomp", "cudart", "stub":
            shutil.copy(self.files[name], place)
        call("unshare", "-r", "/sbin/ldconfig", "-r", root)
        cache = (root / "etc/ld.so.cache").read_bytes()
        shutil.rmtree(root)
        return cache


@dataclass
class Image:
    layers: list[dict]  # after the base: for each path, its contents or the fields of its tar header
    config: dict
    notes: list[str] = field(default_factory=list)

    def __str__(self):
        def shown(contents):
            if isinstance(contents, dict):
                return f"-> {contents['linkname']}" if "linkname" in contents else "(directory)"
            return f"({len(contents)} bytes)" if b"\0" in contents else repr(contents.decode())

        rows = (f"{n} {x} {shown(y)}" for n, layer in enumerate(self.layers[1:], 2) for x, y in layer.items())
        return "\n".join([json.dumps(self.config), *self.notes, *rows])

    def write(self, base, layout):
        """Write it as an OCI layout, with the tag `latest`."""
        (layout / "blobs/sha256").mkdir(parents=True)

        def blob(kind, data):
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            (layout / "blobs" / (digest := images.digest(data)).replace(":", "/")).write_bytes(data)
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(data)}

        layers = [blob("layer.v1.tar", each) for each in (base, *map(_tar, self.layers))]
        rootfs = {"type": "layers", "diff_ids": [each["digest"] for each in layers]}
        config = {"os": "linux", "architecture": images.PROCESSOR, "config": self.config, "rootfs": rootfs}
        config["history"] = [{"created": "2026-01-01T00:00:00Z"}] * len(layers)
        manifest = {"schemaVersion": 2, "config": blob("config.v1+json", config), "layers": layers}
        tag = {"annotations": {"org.opencontainers.image.ref.name": "latest"}}
        index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", manifest) | tag]}
        (layout / "index.json").write_text(json.dumps(index))
        (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        return layout


def _tar(layer):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, contents in layer.items():
            header, is_file = tarfile.TarInfo(path.lstrip("/")), isinstance(contents, bytes)
            for name, value in ({"size": len(contents), "mode": 0o755} if is_file else contents).items():
                setattr(header, name, value)
            archive.addfile(header, io.BytesIO(contents) if is_file else None)
    return buffer.getvalue()


def generate(parts, seed):
    return _Generator(parts, random.Random(seed)).image()


class _Generator:
    def __init__(self, parts, rng):
        self.parts, self.rng = parts, rng
        self.layers, self.notes = [{}, {}, {}, {}], []  # directories, two of files, and deletions
        self.used = []  # the directories that have a needed library

    def chance(self, probability):
        return self.rng.random() < probability

    def put(self, path, contents):
        path = path.replace("/usr/local/cuda/", "/usr/local/cuda-13.0/")
        self.rng.choice(self.layers[1:3])[path] = contents

    def image(self):
        rng, first = self.rng, self.layers[0]
        for path in *HOMES, STUBS, COMPAT, "/srv", "/store", "/usr/local/bin":
            first[path.replace("/cuda/", "/cuda-13.0/")] = directory_entry()
        first["/usr/local/cuda"] = link(rng.choice(["/etc/alternatives/cuda", "cuda-13.0"]))
        first["/etc/alternatives/cuda"] = link("/usr/local/cuda-13.0")
        self.programs()
        self.drivers()
        self.configuration()
        self.deletions()
        env = ["PATH=/usr/local/bin:/usr/bin:/bin"]
        if self.chance(0.6):
            env.append(f"LD_LIBRARY_PATH={':'.join(self.search_path(_RELATIVE))}")
        first["/usr/local/bin/server"] = link(rng.choice(["/app/server", "../../../app/server"]))
        directory = rng.choice(["/", "/app", "/app", "/srv"])
        command = rng.choice(
            ["/app/server", "server", os.path.join(".", os.path.relpath("/app/server", directory))]
        )
        return Image(self.layers, {"Env": env, "WorkingDir": directory, "Entrypoint": [command]}, self.notes)

    def search_path(self, special):
        """Return a few directories, most of which have something to find."""
        kinds = self.rng.choices([self.used, HOMES, special, [STUBS, COMPAT]], [6, 1, 2, 1.5], k=3)
        return [self.rng.choice(each) for each in kinds[: self.rng.randint(1, 3)]]

    def recorded_path(self, name):
        if self.chance(0.4):
            return ()
        tag, entries = self.rng.choice(["RUNPATH", "RPATH"]), self.search_path([*_FROM_ORIGIN, "lib"])
        self.notes.append(f"{name} has {tag} {':'.join(entries)}")
        switch = "enable" if tag == "RUNPATH" else "disable"
        return f"-Wl,--{switch}-new-dtags", f"-Wl,-rpath,{':'.join(entries)}"

    def programs(self):
        rng, parts = self.rng, self.parts
        way, gomp = rng.choice(["links", "cudart", "cudart", "dlopen"]), rng.choice(["", "gomp", "gomp_5"])
        self.notes.append(f"reaches the driver by: {way}; calls: {gomp or 'no gomp'}")
        self.used.append("/app")
        if way == "cudart":
            name, major = ("old cudart", 12) if self.chance(0.05) else ("cudart", 13)
            self.install(name, parts[name], f"libcudart.so.{major}", ".0.96", CUDA)
        for _ in range(rng.choice([0, *[1] * 6, 2, 2, 2]) if gomp else 0):
            name = rng.choice(["gomp", "gomp", "old gomp"])
            self.install(name, parts[name], "libgomp.so.1", rng.choice([".0.0", ".9", ".10"]), SYSTEM)
        if self.chance(0.5):
            engine = parts.user_of_cuda("libengine.so", way, gomp, self.recorded_path("libengine.so"))
            self.install("engine", engine, "libengine.so", ".0.1", "/app/lib")
            self.put("/app/server", parts.user_of_engine(self.recorded_path("server")))
        else:
            self.put("/app/server", parts.user_of_cuda("server", way, gomp, self.recorded_path("server")))

    def install(self, what, contents, soname, suffix, usual):
        rng = self.rng
        directory = usual if self.chance(0.6) else rng.choice(HOMES)
        name, file = f"{directory}/{soname}", f"{directory}/{soname}{suffix}"
        forms = {"plain": 6, "linked": 6, "unlinked": 3, "absolute": 3, "dangling": 1, "mislinked": 1}
        [form] = rng.choices(list(forms), list(forms.values()))
        if self.chance(0.03):
            contents, what = contents[:5000], f"truncated {what}"
        if form == "absolute":
            file = f"/store/{what.replace(' ', '-')}"
        if form != "dangling":
            self.put(name if form == "plain" else file, contents)
        if form not in ("plain", "unlinked"):
            targets = {"linked": soname + suffix, "absolute": file}
            self.put(name, link(targets.get(form, f"/build/{soname}")))
        self.notes.append(f"{what}: {form}, {file}")
        self.used.append(directory)

    def drivers(self):
        """Add what a build stage leaves behind: stubs, and an older driver."""
        rng, parts = self.rng, self.parts
        if self.chance(0.7):
            self.put(f"{STUBS}/libcuda.so", parts["stub"])
            if self.chance(0.6):
                self.put(f"{STUBS}/libcuda.so.1", link(rng.choice(["libcuda.so", f"{STUBS}/libcuda.so"])))
            if self.chance(0.15):
                self.put(f"{rng.choice(HOMES[:-1])}/libcuda.so.1", link(f"{STUBS}/libcuda.so"))
        elif self.chance(0.4):
            self.put(f"{rng.choice(HOMES[:-1])}/libcuda.so{rng.choice(['', '.1'])}", parts["stub"])
        if self.chance(0.4):
            version = rng.choice(["570.86.15", "580.65.06"])
            self.put(f"{COMPAT}/libcuda.so.{version}", parts["old driver"])
            if self.chance(0.7):
                self.put(f"{COMPAT}/libcuda.so.1", link(f"libcuda.so.{version}"))
        if self.chance(0.1):
            self.put(f"{SYSTEM}/libcuda.so.550.54.14", parts["old driver"])

    def configuration(self):
        rng = self.rng
        names = ["000_cuda.conf", "app.conf", "Local.conf", "x86.conf", "zz.conf", "off.conf.disabled"]
        for name in rng.sample(names, rng.randint(0, 4)):
            lines = self.search_path([SYSTEM, f"# {CUDA}", f"  {CUDA}/ # CUDA", SYSTEM[4:], "app/lib"])
            self.put(f"/etc/ld.so.conf.d/{name}", "\n".join(lines).encode())
        if self.chance(0.15):
            lines = [rng.choice(self.used), "include ld.so.conf.d/*.conf"]
            self.put("/etc/ld.so.conf", "\n".join(rng.sample(lines, rng.randint(1, 2))).encode())
        if self.chance(0.4):
            self.put("/etc/ld.so.cache", self.parts.stale_cache(rng.choice([*self.used, STUBS])))

    def deletions(self):
        rng, last = self.rng, self.layers[-1]
        paths = [*self.layers[1], *self.layers[2]]
        # Without /etc/ld.so.conf, NVIDIA's runtime writes one, which `images.start` does not.
        paths = [each for each in paths if each not in ("/etc/ld.so.conf", "/app/server")]
        if paths and self.chance(0.3):
            directory, name = os.path.split(rng.choice(paths))
            if directory not in (SYSTEM, "/etc", "/app") and self.chance(0.3):
                last[f"{directory}/.wh..wh..opq"] = b""
            else:
                last[f"{directory}/.wh.{name}"] = b""
        elif self.chance(0.05):
            last["/etc/alternatives/.wh.cuda"] = b""
        elif self.chance(0.05):
            last["/.wh.lib64" if images.PROCESSOR == "amd64" else "/usr/lib/.wh.ld-linux-aarch64.so.1"] = b""
