"""Draws one world from a seed. In its paths, @ stands for the world's folder."""

import random
from dataclasses import dataclass

# Names of CUDA's kind: of other symbols, the model supposes that code not yet compiled defines them.
LETTERS = "abcde"
# How a library versions its symbols. Each style but the first is a script in build.py.
STYLES = ("none", "V1", "V2", "moved", "partial", "old and new", "only old V1", "only old V2")
DAMAGE = (
    *("empty", "text", "folder", "dangling", "loop", "32-bit", "other processor", "big-endian"),
    *("cut in the headers", "cut in a segment", "cut at the end", "no sections"),
    *("object", "program", "other system"),
)
# Some linkers take these without a word, as files that define nothing, and fail only on the calls into them.
# The model supposes that a target calls what it names.
HOLLOW = ("empty", "object", "program", "no sections")
HOMES = ("d0", "d1", "d2", "deep/d3")
RARE_HOMES = ("cwd", "bin", "d0/glibc-hwcaps/x86-64-v2", "d1/tls", "d2/x86_64", "lib/x86_64-linux-gnu")
# `alias` is a link to deep/d3, so that alias/.. is deep.
ODD_ENTRIES = (
    *("", ".", "../d1", "@/alias", "@/alias/../d3", "@/alias/../d0", "@/nowhere", "@/file", "../file"),
    *("$ORIGIN", "${ORIGIN}/../d0", "$ORIGIN/../../d1", "$ORIGIN/../d3", "@/$LIB", "@/d2/$PLATFORM"),
    *("$UNKNOWN", "@/d1/", "@/d0;@/d2", "@/d2;@/d1", "@/nowhere;@/deep/d3", "@/deep/store"),
)


@dataclass(frozen=True)
class Need:
    letter: str
    major: int
    version: str  # the style of the copy that it was linked against
    use: str  # call, data, weak or nothing


@dataclass(frozen=True)
class Copy:
    letter: str
    major: int
    home: str
    style: str
    complete: bool  # else it lacks the function and the variable that others use
    needs: tuple[Need, ...]
    stray: str | None  # a letter whose function it calls without needing that library
    flags: tuple[str, ...]
    uses_libc: bool
    soname: str | None
    is_link: bool  # to a file in deep/store
    has_short_name: bool  # the libx.so that -lx looks for
    damage: str | None
    deleted_after_ldconfig: bool

    @property
    def name(self):
        return file_name(self.letter, self.major)


@dataclass(frozen=True)
class Drawn:
    copies: tuple[Copy, ...]
    in_sysroot: tuple[Copy, ...]
    env: dict[str, str]
    configured: tuple[str, ...]  # in ld.so.conf
    cached: tuple[str, ...]
    cache_format: str
    program_needs: tuple[Need, ...]
    program_flags: tuple[str, ...]
    program_is_link: bool
    opens: tuple[tuple[str, bool], ...]  # what the program passes to dlopen, and whether with RTLD_GLOBAL
    link_calls: tuple[str, ...]  # the letters that the code to link calls
    link_arguments: tuple[str, ...]


def file_name(letter, major=1):
    return f"libcudnn_{letter}.so.{major}"


def draw(seed):
    return _Dice(seed).world()


class _Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def mostly(self, usual, others, probability=0.15):
        return self.choice(others) if self.chance(probability) else usual

    def some(self, *pairs):
        return tuple(word for probability, word in pairs if self.chance(probability))

    def world(self):
        self.letters = LETTERS[: self.randint(2, len(LETTERS))]
        self.styles = {letter: self.choice(["none", "V1", "V1"]) for letter in self.letters}
        self.homes = self.sample(HOMES, self.randint(2, len(HOMES)))
        self.mess = self.choice([0.03, 0.1, 0.25])
        copies = self.copies()
        has_sysroot = self.chance(0.15)
        configured = self.folders(0.5)
        direct = [self.letters[0], *self.some(*((0.25, letter) for letter in self.letters[1:]))]
        self.shuffle(direct)
        in_sysroot = self.copies() if has_sysroot else ()
        hollow = {each.letter for each in copies if each.damage in HOLLOW}
        calls = tuple(letter for letter in direct if letter in hollow or self.chance(0.8))
        return Drawn(
            copies=copies,
            in_sysroot=in_sysroot,
            env=self.environment(copies),
            configured=configured,
            cached=configured if self.chance(0.7) else self.folders(0.5),
            cache_format=self.mostly("new", ["old", "compat"]),
            program_needs=tuple(map(self.need, direct)),
            program_flags=(*self.search_path(0.8), *self.some((0.15, "-znow"))),
            program_is_link=self.chance(0.25),
            opens=tuple(
                (self.name_or_path(copies), self.chance(0.4)) for _ in range(self.choice([0, 1, 2, 3]))
            ),
            link_calls=calls,
            link_arguments=(
                *(["-Wl,-z,defs"] if hollow else []),
                *self.link_arguments(direct, copies, has_sysroot),
            ),
        )

    def copies(self):
        places = [
            (letter, self.mostly(1, [2], self.mess / 2) if extra else 1, self.mostly(home, RARE_HOMES, 0.12))
            for letter in self.letters
            for extra, home in enumerate(self.sample(self.homes, self.randint(1, min(3, len(self.homes)))))
        ]
        return tuple(self.copy(*place) for place in dict.fromkeys(places))

    def copy(self, letter, major, home):
        others = [each for each in self.letters if each != letter]
        needs = [each for each in others if self.chance(0.5 if each > letter else 0.06)]
        name = file_name(letter, major)
        return Copy(
            letter=letter,
            major=major,
            home=home,
            style=self.mostly(self.styles[letter], STYLES, self.mess),
            complete=not self.chance(self.mess / 2),
            needs=tuple(map(self.need, self.sample(needs, len(needs)))),
            stray=self.choice(others) if needs and self.chance(self.mess / 2) else None,
            flags=(
                *self.search_path(0.55),
                *self.some((0.15, "-znow"), (0.02, "-znodefaultlib"), (0.02, "-znodlopen")),
                *self.some((0.1, "--hash-style=sysv")),
            ),
            uses_libc=self.chance(0.85),
            soname=self.mostly(name, [None, f"{name}.0", file_name(self.choice(others))], self.mess / 3),
            is_link=self.chance(0.2),
            has_short_name=self.chance(0.9),
            damage=self.choice(DAMAGE) if self.chance(self.mess * 0.7) else None,
            deleted_after_ldconfig=self.chance(0.03),
        )

    def need(self, letter):
        version = self.mostly(self.styles[letter], ["none", "V1", "V2"], self.mess / 2)
        use = self.mostly("call", ["data", "weak", "nothing"], 0.4)
        return Need(letter, self.mostly(1, [2], self.mess / 6), version, use)

    def entries(self):
        homes = self.sample(self.homes, self.randint(1, len(self.homes)))
        odd = self.sample(ODD_ENTRIES, self.choice([0, 0, 1, 1, 2]))
        entries = [*(f"{self.mostly('@', ['$ORIGIN/..'], 0.3)}/{home}" for home in homes), *odd]
        return ":".join(self.sample(entries, len(entries)))

    def folders(self, probability):
        homes = self.sample(self.homes, self.randint(1, len(self.homes))) if self.chance(probability) else []
        return tuple(f"@/{home}" for home in homes)

    def search_path(self, probability):
        tag = self.choice(["--enable-new-dtags", "--disable-new-dtags"])
        return (tag, f"-rpath={self.entries()}") if self.chance(probability) else ()

    def name_or_path(self, copies):
        copy = self.choice(copies)
        return self.choice([copy.name, f"@/{copy.home}/{copy.name}"])

    def environment(self, copies):
        preloads = [self.name_or_path(copies) for _ in range(self.randint(1, 2))]
        return dict(
            self.some(
                (0.55, ("LD_LIBRARY_PATH", self.entries())),
                (0.15, ("LD_RUN_PATH", self.entries())),
                (0.15, ("LD_PRELOAD", self.choice(" :").join(preloads))),
                (0.3, ("LD_BIND_NOW", "1")),
            )
        )

    def link_arguments(self, direct, copies, has_sysroot):
        arguments = [f"-L{self.mostly('', ['='], 0.1)}{folder}" for folder in self.folders(0.95)]
        arguments += self.some(
            (0.45, f"-Wl,-rpath,{self.entries()}"),
            (0.1, f"-Wl,-rpath,{self.entries()}"),
            (0.25, f"-Wl,-rpath-link,{self.entries()}"),
            (0.2, "-Wl,--disable-new-dtags"),
            (0.15, "-shared"),
            (0.08, "-Wl,--no-allow-shlib-undefined"),
            (0.05, "-Wl,--allow-shlib-undefined"),
            (has_sysroot, "--sysroot=@/sysroot"),
        )
        for letter in direct:
            copy = self.choice([each for each in copies if each.letter == letter])
            arguments += self.some((0.2, self.choice(["-Wl,--as-needed", "-Wl,--no-as-needed"])))
            arguments.append(
                self.mostly(f"@/{copy.home}/{copy.name}", [f"-lcudnn_{letter}", f"-l:{copy.name}"], 0.4)
            )
        return tuple(arguments)
