"""Builds the C extensions, with OpenMP where the compiler has it, and the bank of kernels.

WACO_BANK chooses the bank's vector units: `all` (the default), `native`, `none`, or names joined by commas.
All else is in pyproject.toml.
"""

import importlib.util
import os
import platform
import sys
import tempfile
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

LAUNCH = "waco_kernels.runtime._launch"
RUNTIME, READERS = "kernels/waco_kernels/runtime", "waco/readers"
KERNELS = Path("kernels/waco_kernels")
sys.path.insert(0, str(KERNELS.parent.absolute()))


def row_extension(folder: str, name: str) -> Extension:
    """One that walks a matrix's rows on the launcher's team."""
    headers = (path for each in ("runtime", "tensor", folder) for path in (KERNELS / each).rglob("*.h"))
    return Extension(
        f"waco_kernels.{folder}.{name}",
        [f"{KERNELS}/{folder}/{name}.c"],
        depends=sorted(set(map(str, headers))),
        include_dirs=[numpy.get_include()],
        extra_compile_args=["-O2", "-ftree-vectorize", "-g0"],
    )


def attention_extension() -> Extension:
    """It holds a kernel for each vector unit and dtype, whose source names its own instruction sets."""
    extension = row_extension("attention", "_attention")
    extension.sources += sorted(map(str, KERNELS.glob("attention/units/*.c")))
    extension.depends += [f"{KERNELS}/targets/c/{name}.h" for name in ("vectors", "functions")]
    extension.extra_compile_args.append("-ffp-contract=fast")
    return extension


def layer_extensions() -> list[Extension]:
    """One for each vector unit that a CPU of this architecture may have. NEON's is the portable one."""
    from waco_kernels.bank.building import units_of
    from waco_kernels.targets.units import UNITS

    extensions = []
    for unit in sorted({*units_of(platform.machine()), "portable"} - {"neon"}):
        extensions.append(extension := row_extension("layers", f"_{unit}"))
        extension.depends.append(f"{KERNELS}/targets/c/vectors.h")
        extension.extra_compile_args += ["-ffp-contract=fast", "-fno-strict-aliasing", *UNITS[unit].flags]
    return extensions


def model_extension(name: str, *flags: str) -> Extension:
    return Extension(
        f"waco.model.{name}",
        [f"waco/model/{name}.c"],
        depends=sorted(map(str, Path("waco/model").rglob("*.h"))),
        include_dirs=[numpy.get_include()],
        # A fused multiply-add would move the samples that the models were trained on.
        extra_compile_args=["-O3", "-ffp-contract=off", *flags],
        libraries=["m"],
    )


class BuildWithBank(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or True

    def run(self) -> None:
        super().run()
        from waco_kernels.bank.building import build_banks
        from waco_kernels.runtime.toolchain import Compiler

        launcher = Path(self.get_ext_fullpath(LAUNCH))
        if units := self.bank_units(launcher):
            build_banks(launcher.parents[1] / "bank", units, Compiler.find(), Path("build/bank"))

    @staticmethod
    def bank_units(launcher: Path) -> list[str]:
        from waco_kernels.bank.building import units_of

        possible = units_of(platform.machine())
        asked = os.environ.get("WACO_BANK", "").strip() or "all"
        if asked == "native":
            module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(LAUNCH, launcher))
            return [module.vector_unit()]
        units = {"all": possible, "none": []}.get(asked, asked.split(","))
        if not set(units) <= set(possible):
            sys.exit(f"WACO_BANK must be all, native, none or some of {','.join(possible)}, not {asked!r}")
        return units

    def build_extension(self, extension: Extension) -> None:
        if extension.name == LAUNCH:
            flags = ["-pthread", "-fopenmp"] if self.has_openmp() else ["-pthread"]
            extension.extra_compile_args = extension.extra_link_args = flags
        super().build_extension(extension)

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return omp_get_thread_num(); }\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                return False
        return True


setup(
    ext_modules=[
        Extension(
            LAUNCH,
            [f"{RUNTIME}/_launch.c"],
            depends=[f"{RUNTIME}/{name}.h" for name in ("team", "host_team", "pages")],
            include_dirs=[numpy.get_include()],
        ),
        row_extension("tensor", "_rows"),
        row_extension("packing", "_packer"),
        attention_extension(),
        row_extension("selection", "_selection"),
        Extension(
            "waco.scipy._direct",
            ["waco/scipy/_direct.c"],
            depends=sorted(map(str, [*Path("waco/scipy").glob("*.h"), *Path(RUNTIME).glob("*.h")])),
            include_dirs=[numpy.get_include(), RUNTIME],
            extra_compile_args=["-O2", "-ftree-vectorize", "-ffp-contract=fast", "-Wno-psabi", "-g0"],
        ),
        *layer_extensions(),
        model_extension("_statistics"),
        model_extension("_sites"),
        model_extension("_convolution", "-ffp-contract=fast", "-Wno-psabi"),
        Extension(
            "waco.readers._loops",
            [f"{READERS}/_loops.c"],
            depends=[f"{READERS}/buckets.h", f"{READERS}/decimals.h"],
            include_dirs=[numpy.get_include()],
        ),
    ],
    cmdclass={"build_ext": BuildWithBank},
)
