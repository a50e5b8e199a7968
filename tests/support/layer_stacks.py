"""Generates random stacks of layers, which use few names so that their entries often collide."""

import io
import posixpath
import random
import tarfile

_NAMES = ["a", "b", "c", "d"] * 4 + ["long" * 30, "caf\udce9", "é"]
_KINDS = {"file": 8, "directory": 5, "symlink": 4, "hard link": 4, "whiteout": 4, "opaque": 2, "fifo": 1}


def layer_stack(seed):
    """Return the layers as tar archives."""
    stack = _Stack(random.Random(seed))
    return [stack.layer() for _ in range(stack.random.randint(1, 5))]


class _Stack:
    """Tracks what certainly exists, since an unpacker rejects a file as a parent and a link to nothing."""

    def __init__(self, generator):
        self.random = generator
        self.lower = {}  # each real path has "directory", "file", or a symlink's target in a tuple
        self.upper = {}

    def layer(self):
        self.lower, self.upper = {**self.lower, **self.upper}, {}
        form = self.random.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as archive:
            for _ in range(self.random.randint(1, 25)):
                if entry := self._entry():
                    archive.addfile(entry[0], io.BytesIO(entry[1]))
        return buffer.getvalue()

    def _path(self, least, most):
        return self.random.choices(_NAMES, k=self.random.randint(least, most))

    def _kind(self, path):
        return self.upper.get(path) or self.lower.get(path)

    def _resolve(self, names):
        """Return the real path of a directory that exists or can be created, or None."""
        path, pending = "/", names[::-1]
        for _ in range(30):
            if not pending:
                return path
            kind = self._kind(step := posixpath.normpath(posixpath.join(path, pending.pop())))
            if kind == "file":
                return None
            if isinstance(kind, tuple):
                pending += kind[0].split("/")[::-1]
                step = "/" if kind[0].startswith("/") else path
            path = step
        return None

    def _entry(self):
        draw = self.random
        (kind,) = draw.choices(list(_KINDS), list(_KINDS.values()))
        *parents, name = self._path(1, 4)
        if not (parent := self._resolve(parents)):
            return None
        path, header, data = posixpath.join(parent, name), tarfile.TarInfo(), b""
        header.mode = draw.choice([0o644, 0o600, 0o755, 0o4755, 0o444])
        if kind in ("whiteout", "opaque"):
            hidden = path if kind == "whiteout" else parent
            for each in _below(hidden, self.lower, inclusive=kind == "whiteout"):
                del self.lower[each]
            name = f".wh.{name}" if kind == "whiteout" else ".wh..wh..opq"
        else:
            new = "file"
            if kind == "file":
                data = draw.choice([b"#!", b"\x7fELF", b"data", b""]) + draw.randbytes(
                    draw.choice([0, 9, 700])
                )
                header.size = len(data)
            elif kind == "directory":
                header.type, header.mode, new = tarfile.DIRTYPE, draw.choice([0o755, 0o700, 0o1777]), kind
            elif kind == "symlink":
                target = draw.choice(["", "/", "../", "../../../"]) + "/".join(self._path(1, 2))
                header.type, header.linkname, new = tarfile.SYMTYPE, target, (target,)
            elif kind == "hard link":
                tree = {**self.lower, **self.upper}
                targets = [x for x in tree if tree[x] != "directory" and not f"{x}/".startswith(f"{path}/")]
                if not targets:
                    return None
                new = tree[target := draw.choice(targets)]
                header.type, header.linkname = tarfile.LNKTYPE, draw.choice(["", "./"]) + target[1:]
            else:
                header.type = tarfile.FIFOTYPE
            self._write(path, new)
        header.name = draw.choice(["", "", "./", "/"]) + "/".join([*parents, name])
        return header, data

    def _write(self, path, kind):
        if kind != "directory":
            for tree in self.lower, self.upper:
                for each in _below(path, tree, inclusive=True):
                    del tree[each]
        self.upper[path] = kind
        while (path := posixpath.dirname(path)) != "/":
            self.upper[path] = "directory"


def _below(top, paths, *, inclusive):
    return [x for x in paths if x.startswith(f"{top.rstrip('/')}/") or (inclusive and x == top)]
