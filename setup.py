"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import os
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

SANITIZE = bool(os.environ.get("FASTML_SANITIZE"))
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildKernels(build_ext):
    """Adds OpenMP where the compiler has it, unless FASTML_NO_OPENMP is set."""

    def build_extensions(self) -> None:
        msvc = self.compiler.compiler_type == "msvc"
        optimise = ["/O2"] if msvc else ["-O3", "-g0"]
        checks = ["-fsanitize=address", "-g"] if SANITIZE else []
        compile_openmp, link_openmp = (["/openmp"], []) if msvc else (["-fopenmp"], ["-fopenmp"])
        if os.environ.get("FASTML_NO_OPENMP") or not self.builds(compile_openmp, link_openmp):
            self.warn("building without OpenMP: the Cython kernels will run on one thread")
            compile_openmp = link_openmp = []
        for extension in self.extensions:
            extension.extra_compile_args += optimise + checks + compile_openmp
            extension.extra_link_args += checks + link_openmp
        super().build_extensions()

    def builds(self, compile_args: list[str], link_args: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compile_args)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=link_args)
            except (CompileError, LinkError):
                return False
        return True


CORE = Path("fastml/_core")
extensions = [
    Extension(
        f"fastml._core.{source.stem}",
        [source.as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=[header.as_posix() for header in CORE.glob("*.h")],
    )
    for source in sorted(CORE.glob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "initializedcheck": SANITIZE,
    "cdivision": True,
}
setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=directives),
    cmdclass={"build_ext": BuildKernels},
)
