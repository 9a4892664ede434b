"""A Spack recipe for mpich-secure. It is untested: Spack has never run it.

doc/installing.md says how to use it.
"""

from pathlib import Path

from spack.package import (
    AutotoolsPackage,
    EnvironmentModifications,
    Spec,
    depends_on,
    provides,
    variant,
    version,
)


class MpichSecure(AutotoolsPackage):
    """MPICH with all its traffic encrypted and authenticated."""

    # Spack looks for the tarball of `make dist` in the current folder.
    url = f"file://{Path.cwd()}/mpich-secure-0.3.0.tar.gz"
    manual_download = True

    version("0.3.0")

    variant("fortran", default=True, description="Build the Fortran bindings")
    variant("openssl", default=True, description="Use OpenSSL's faster cipher")
    variant("verbs", default=True, description="Support InfiniBand")

    provides("mpi@:4.0")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("gmake@4.2:", type="build")
    depends_on("perl", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("python@3:", type="build")
    depends_on("xz", type="build")
    depends_on("cli11", type="build")
    depends_on("nlohmann-json", type="build")
    depends_on("hwloc")
    depends_on("libsodium@1.0.19:")
    depends_on("libgcrypt@1.9:")
    depends_on("ucx@1.13:")
    depends_on("ucx+verbs+rc+ud", when="+verbs")
    depends_on("rdma-core@32:", when="+verbs")
    depends_on("openssl@3:", when="+openssl")

    def configure_args(self) -> list[str]:
        def library(name: str) -> str:
            if self.spec.satisfies(f"^{name}"):
                return f"--with-{name}={self.spec[name].prefix}"
            return f"--without-{name}"

        headers = (self.spec[name].prefix.include for name in ("cli11", "nlohmann-json"))
        return [
            *map(library, ("ucx", "libsodium", "libgcrypt", "openssl", "rdma-core")),
            *self.enable_or_disable("fortran"),
            "--without-googletest",
            "CPPFLAGS=" + " ".join(f"-I{folder}" for folder in headers),
        ]

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("LD_AUDIT", self.prefix.lib.join("mpich-secure/guard.so"))
        env.set("MPI_HOME", self.prefix)
        env.set("MPICC", self.prefix.bin.mpicc)
        env.set("MPICXX", self.prefix.bin.mpicxx)
        env.set("MPIFC", self.prefix.bin.mpifort)

    def setup_dependent_package(self, _module: object, _dependent: Spec) -> None:
        self.spec.mpicc = self.prefix.bin.mpicc
        self.spec.mpicxx = self.prefix.bin.mpicxx
        self.spec.mpifc = self.prefix.bin.mpifort
        self.spec.mpif77 = self.prefix.bin.mpifort
