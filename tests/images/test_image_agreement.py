"""Compares `probe --image` with the real ldconfig and ld.so, on seeded random images.

For a longer run, or to repeat one case, set the range of seeds:

    TEST_SEEDS=0:1000 tests/run tests/images/test_image_agreement.py -rP
"""

import json
import os
import random
import re
import shutil
from collections import Counter

from support import images, random_images
from support.parts import call, need
from support.sandbox import need_namespace, valid_report

import cudaguard_build
from cudaguard_build.images.runtime import machine_at_rest
from cudaguard_build.images.sources import open_image
from cudaguard_build.platforms.linux.ldconfig import run_ldconfig

_CAUSES = {
    "started": r"cuInit: 100",
    "stub driver": r"cuInit: 34",
    "old driver": r"cuInit: 803",
    "library not found": r"cannot open shared object file",
    "version not found": r"version `\S+' not found",
    "truncated library": r"signal 7",
    "no loader": r"failed to execute",
}


def seeds(count):
    return range(*map(int, os.environ.get("TEST_SEEDS", f"0:{count}").split(":")))


def outcome(done):
    said = f"{done.stdout}{done.stderr} signal {-done.returncode}"
    [name] = [name for name, pattern in _CAUSES.items() if re.search(pattern, said)] or [said]
    assert name in _CAUSES and (name == "started") == (done.returncode == 0), said
    return name


def start(layout):
    call("umoci", "unpack", "--rootless", "--image", f"{layout}:latest", bundle := layout.parent / "bundle")
    process = json.loads((bundle / "config.json").read_text())["process"]
    return outcome(images.start(bundle / "rootfs", process["args"], process["env"], process["cwd"]))


def start_after(lines, layout):
    """Build a Dockerfile that adds some lines to an image, and start the result."""
    buildah = images.Buildah(layout.parent)
    base = buildah("pull", "-q", f"oci:{layout}:latest").strip()
    (context := layout.parent / "context").mkdir()
    buildah.build(context, f"FROM {base}\n{lines}\n")
    return outcome(buildah.start())


def probe(source):
    report = cudaguard_build.probe(image=source, target_driver=images.HOST_DRIVER, env={})
    return valid_report(json.dumps(report.to_dict()))


def disagreement(layout, counts):
    real, report = start(layout), probe(layout)
    counts[real] += 1
    findings = [f"{x['severity']}[{x['code']}]: {x['message']}" for x in report["findings"]]
    if report["failed"] != (real != "started"):
        return f"the real outcome is '{real}', but the probe says {findings}"
    fix = report["fix"]
    if report["failed"] and fix and fix["verified"]:
        kind = "partial fixes" if fix.get("unfixed") else "fixes"
        counts[kind] += 1
        if kind == "fixes" and (after := start_after(fix["dockerfile"], layout)) != "started":
            return f"the outcome is '{after}' after {fix['dockerfile']!r}, for {findings}"
    return None


def test_the_probe_fails_exactly_when_the_start_does_and_its_fixes_work(tmp_path):
    need("buildah", "umoci")
    need_namespace("chroot")
    parts, counts, problems = random_images.Parts(tmp_path / "parts"), Counter(), []
    for seed in (chosen := seeds(30)):
        image = random_images.generate(parts, seed)
        if problem := disagreement(image.write(parts.base, tmp_path / "case/layout"), counts):
            problems.append(f"seed {seed}: {problem}\n{image}")
        shutil.rmtree(tmp_path / "case")
    print(f"{len(chosen)} images, {len(problems)} with a disagreement: {dict(counts)}")
    assert not problems, "\n\n".join(problems)
    if len(chosen) >= 30:
        assert 1 / 4 < counts["started"] / len(chosen) < 3 / 4 and counts["fixes"] > len(chosen) / 10


class Directories:
    """Random directories of libraries, symlinks and other files, for ldconfig to scan."""

    PLACES = "/a", "/b", "/c"
    NAMES = (
        *(f"libx.so{end}" for end in ("", ".1", ".1", ".2", ".1.9", ".1.10", ".1.2.3", ".1.bak", ".1~")),
        *("libx-1.2.so", "libx1.so", "libx_old.so.1", "liby.so", "liby.so.1", "x.so.1", "libx.a"),
    )

    def __init__(self, world):
        sonames = "libx.so.1", "libx.so.1", "libx.so.1", "libx.so.2", "liby.so.1", "x.so.1", False
        self.contents = [world.library("file", soname=each).read_bytes() for each in sonames]
        library = self.contents[0]
        self.others = [b"", b"INPUT(libx.so.1)\n" * 9, library[:200], library[:-3000]]
        self.others.append(library[:18] + b"\xf3\0" + library[20:])  # for RISC-V
        self.others.append(library[:7] + b"\x09" + library[8:])  # for FreeBSD
        for flag in "-pie", "-no-pie":
            self.others.append(world.compile("file", "int main() {}", flag).read_bytes())

    def write(self, root, rng):
        """Fill a root directory, and return the directories that its ld.so.conf lists."""
        for place in self.PLACES:
            (directory := root / place[1:]).mkdir(parents=True)
            for name in dict.fromkeys(rng.sample(self.NAMES, rng.randint(0, 6))):
                if rng.random() < 0.35:
                    elsewhere = rng.choice(self.PLACES)
                    start = rng.choice(["", "", f"{elsewhere}/", f"..{elsewhere}/"])
                    (directory / name).symlink_to(start + rng.choice(self.NAMES[:6]))
                else:
                    (directory / name).write_bytes(rng.choice(self.contents * 5 + self.others))
        (root / "alias").symlink_to(rng.choice(self.PLACES))
        listed = rng.choices([*self.PLACES, *self.PLACES, "/alias", "/missing", "/b/../a", "c"], k=4)
        (root / "etc").mkdir()
        (root / "etc/ld.so.conf").write_text("\n".join(listed))
        return listed


def symlinks(root):
    return {f"/{path.relative_to(root)}": os.readlink(path) for path in root.glob("?/*") if path.is_symlink()}


def test_the_model_of_ldconfig_has_the_same_cache_and_symlinks(world):
    need_namespace("chroot")
    directories, root, counts, problems = Directories(world), world.root / "root", Counter(), []
    for seed in (chosen := seeds(200)):
        listed = directories.write(root, random.Random(seed))
        before, files = symlinks(root), call("find", root, "-mindepth", "2", "-printf", "%P %s %l\n")
        with open_image(str(root)) as image:
            scan = run_ldconfig(machine_at_rest(image, verbose=False), listed)
        call("unshare", "-r", "/sbin/ldconfig", "-r", root)
        cache = {}
        printed = call("/sbin/ldconfig", "-p", "-C", root / "etc/ld.so.cache")
        for name, path in re.findall(r"^\t(\S+) \(.*\) => (.*)", printed, re.MULTILINE):
            cache.setdefault(name, []).append(os.path.join("/", path))
        links = {x: y for x, y in before.items() if x not in scan.removed} | scan.links
        model, real = scan.cache | links, cache | (after := symlinks(root))
        if differences := [
            (x, model.get(x), real.get(x)) for x in model | real if model.get(x) != real.get(x)
        ]:
            problems.append(f"seed {seed}: (name, model, real) {differences}\n{listed}\n{files}")
        counts["with a new symlink"] += bool(after.items() - before.items())
        counts["with a removed symlink"] += bool(before.keys() - after.keys())
        counts["with a name in two directories"] += any(len(paths) > 1 for paths in cache.values())
        shutil.rmtree(root)
    print(f"{len(chosen)} scans, {len(problems)} with a disagreement: {dict(counts)}")
    assert not problems, "\n\n".join(problems[:6])
    assert len(chosen) < 40 or min(counts.values()) > len(chosen) / 5
