"""Draws a CMake project and a machine for it. Most are one step away from failing."""

import random
from dataclasses import dataclass, field

# {near} is found only through a RUNPATH, as conda's libraries are. {bad} has an empty libcudart.so.13,
# {old} has CUDA 12, and {vendor} a prebuilt library that needs cudart.
LIBRARIES = [
    *["CUDA::cudart", "CUDA::cublas", "{near}/libcudart.so", "{near}/libcublas.so", "Near::cudart"] * 3,
    *["CUDA::cuda_driver", "CUDA::cudart_static", "Threads::Threads", "m", "-ldl", "{vendor}/libvendor.so"],
]
ODD_LIBRARIES = [
    *["cudart", "-lcublas", "-L{near}", "CUDA::toolkit", "CUDA::cufft", "{old}/lib/libcudart.so.12"],
    *["-Wl,--no-as-needed", "-Wl,-rpath,{near}", "-Wl,-rpath,{bad}", "Hidden::cudart", "{bad}/libother.so"],
]
CONDITIONS = [
    *["$<BUILD_INTERFACE:%s>", "$<INSTALL_INTERFACE:%s>", "$<$<CONFIG:Release>:%s>", "$<$<CONFIG:Debug>:%s>"],
    *["$<$<BOOL:off>:%s>", "$<$<NOT:$<PLATFORM_ID:Windows>>:%s>", "$<$<CXX_COMPILER_ID:GNU>:%s>"],
    *["$<IF:$<AND:1,$<BOOL:2>>,%s,>", "$<$<VERSION_LESS:1,2>:%s>", "$<$<VERSION_LESS:2,1>:%s>"],
]
PROPERTIES = [
    *["SKIP_BUILD_RPATH ON", "SKIP_BUILD_RPATH 2", "BUILD_WITH_INSTALL_RPATH yes", "EXCLUDE_FROM_ALL ON"],
    *["BUILD_RPATH {near}", "BUILD_RPATH {bad}", "INSTALL_RPATH {near}", "INSTALL_RPATH $ORIGIN"],
    *["BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON", "BUILD_RPATH_USE_ORIGIN ON"],
    'BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;{near}"',
    *[
        "LINKER_LANGUAGE CUDA",
        "LINKER_LANGUAGE CXX",
        "CUDA_RUNTIME_LIBRARY Shared",
        "CUDA_RUNTIME_LIBRARY None",
    ],
    *[
        "CUDA_ARCHITECTURES 61",
        "CUDA_ARCHITECTURES native",
        "CUDA_ARCHITECTURES OFF",
        "CUDA_ARCHITECTURES 90",
    ],
    *[
        "VERSION 1.2 SOVERSION 1",
        "OUTPUT_NAME shadowed",
        "LIBRARY_OUTPUT_DIRECTORY ${{CMAKE_BINARY_DIR}}/out",
    ],
    *["LINK_FLAGS -fuse-ld=gold", "LINK_FLAGS_RELEASE -Wl,-rpath,{bad}", "COMPILE_FLAGS -arch=sm_61"],
    *["CUDA_SEPARABLE_COMPILATION ON", "LINK_WHAT_YOU_USE ON", "NO_SONAME ON"],
]
USAGE = [
    *[
        ("link_options", x)
        for x in ("LINKER:-rpath,{near}", "LINKER:-rpath,{bad}", "LINKER:--disable-new-dtags")
    ],
    *[
        ("link_options", x)
        for x in ("-fuse-ld=gold", "LINKER:--no-as-needed", "LINKER:--allow-shlib-undefined")
    ],
    *[("link_directories", x) for x in ("{near}", "{bad}", "{toolkit}/lib64", "{old}/lib")],
    *[("include_directories", x) for x in ("{old}/include", "{toolkit}/include")],
    *[("compile_options", f"$<$<COMPILE_LANGUAGE:{x}>:-arch=sm_61>") for x in ("CUDA", "C")],
    ("sources", "${{CMAKE_SOURCE_DIR}}/b.cpp"),
]
IN_A_FOLDER = [
    *["set(CMAKE_SKIP_RPATH ON)", "set(CMAKE_SKIP_BUILD_RPATH ON)", "link_directories({bad})"],
    *['string(APPEND CMAKE_CUDA_FLAGS " -arch=sm_61")', 'set(CMAKE_CUDA_FLAGS_RELEASE "-arch=sm_61")'],
    *["set(CMAKE_SHARED_LINKER_FLAGS -Wl,-rpath,{near})", "set(CMAKE_EXE_LINKER_FLAGS -Wl,-rpath,{bad})"],
    *["set(CMAKE_CXX_STANDARD_LIBRARIES -Wl,-rpath,{bad})", "set(CMAKE_CXX_FLAGS -fuse-ld=gold)"],
    *["add_definitions(-arch=sm_61)", "include_directories(SYSTEM {old}/include)"],
    'string(APPEND CMAKE_CXX_LINK_EXECUTABLE " -Wl,-rpath,{bad}")',
    "list(APPEND CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES {near})",
    "set_source_files_properties(${{CMAKE_SOURCE_DIR}}/a.cpp PROPERTIES LANGUAGE CUDA)",
    "set_source_files_properties(${{CMAKE_SOURCE_DIR}}/a.cpp PROPERTIES HEADER_FILE_ONLY ON)",
    "set_source_files_properties(${{CMAKE_SOURCE_DIR}}/k.cu PROPERTIES COMPILE_OPTIONS -arch=sm_61)",
    "set_source_files_properties(${{CMAKE_SOURCE_DIR}}/k.cu PROPERTIES INCLUDE_DIRECTORIES {old}/include)",
]
PACKAGES = """find_package(CUDAToolkit REQUIRED)
find_package(Threads)
if(NOT TARGET Near::cudart)
  add_library(Near::cudart SHARED IMPORTED)
  set_property(TARGET Near::cudart PROPERTY IMPORTED_LOCATION {near}/libcudart.so.13)
endif()"""
HIDDEN = """add_library(Hidden::cudart UNKNOWN IMPORTED)
set_property(TARGET Hidden::cudart PROPERTY IMPORTED_LOCATION {old}/lib/libcudart.so.12)"""


@dataclass
class Drawing:
    lists: dict[str, list[str]]  # the lines of each folder's CMakeLists.txt
    is_registered: bool
    has_driver: bool
    env: dict[str, str] = field(default_factory=dict)
    defines: dict[str, str] = field(default_factory=dict)


def draw(seed):
    dice = random.Random(seed)
    oddness = dice.choice([0.05, 0.15, 0.3])

    def rarely(options, weight=1):
        return [dice.choice(options)] if dice.random() < oddness * weight else []

    def perhaps_conditional(item):
        return f'"{next(iter(rarely(CONDITIONS)), "%s") % item}"'

    finds_at_top = dice.random() < 0.5
    top = ["cmake_minimum_required(VERSION 3.22)", "project(drawn C CXX CUDA)", *[PACKAGES] * finds_at_top]
    top += ["set(CMAKE_POSITION_INDEPENDENT_CODE ON)", *rarely(IN_A_FOLDER)]
    lists, libraries = {".": top}, []
    count = dice.randint(2, 6)
    for number in range(count):
        name = f"t{number}"
        kinds = ["SHARED"] * 5 + ["STATIC", "STATIC", "OBJECT", "INTERFACE", "MODULE", "program"]
        kind = dice.choice(["program"] * 4 + ["MODULE"] if number == count - 1 else kinds)
        files = dice.choice([["k.cu"], ["k.cu"], ["k.cu", "a.cpp"], ["a.cpp"], ["a.cpp"], ["c.c"]])
        sources = "" if kind == "INTERFACE" else " ".join(f"${{{{CMAKE_SOURCE_DIR}}}}/{x}" for x in files)
        lines = [] if finds_at_top else [PACKAGES]
        lines += rarely(IN_A_FOLDER)
        lines.append(
            f"add_executable({name} {sources})"
            if kind == "program"
            else f"add_library({name} {kind} {sources})"
        )
        items = dice.sample(libraries, min(len(libraries), dice.randint(1, 2)))
        items += dice.sample(LIBRARIES, dice.randint(0 if libraries else 1, 2)) + rarely(ODD_LIBRARIES)
        dice.shuffle(items)
        scopes = ["INTERFACE"] if kind == "INTERFACE" else ["PRIVATE", "PRIVATE", "PUBLIC"]
        lines += [HIDDEN] if "Hidden::cudart" in items else []
        lines += [
            f"target_link_libraries({name} {dice.choice(scopes)} {perhaps_conditional(x)})" for x in items
        ]
        for command, value in rarely(USAGE, 2):
            lines.append(
                f"target_{command}({name} {dice.choice([*scopes, 'INTERFACE'])} {perhaps_conditional(value)})"
            )
        if kind != "INTERFACE":
            lines += [f"set_target_properties({name} PROPERTIES {each})" for each in rarely(PROPERTIES, 2)]
            lines += rarely([f"install(TARGETS {name} DESTINATION lib)"], 2)
        if kind not in ("program", "MODULE"):
            lines.append(f"add_library(own::{name} ALIAS {name})")
            libraries.append(dice.choice([name, f"own::{name}"]))
        lists[name] = lines
        top.append(f"add_subdirectory({name})")
    return Drawing(
        lists,
        is_registered=dice.random() < 0.55,
        has_driver=dice.random() < 0.5,
        env=dict(
            rarely([("LD_LIBRARY_PATH", x) for x in ("{near}", "{bad}", "{old}/lib", "{vendor}")])
            + rarely([("CPATH", "{old}/include"), ("LD_RUN_PATH", "{near}"), ("LD_RUN_PATH", "{bad}")], 0.5)
        ),
        defines={
            "CMAKE_BUILD_TYPE": dice.choice(["", "Release", "Debug"]),
            "CUDAGUARD_TARGET_ARCH": next(iter(rarely(["86", "90"])), ""),
        },
    )
