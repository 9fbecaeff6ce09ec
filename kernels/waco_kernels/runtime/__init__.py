"""The toolchain, the build cache, and calling kernels on a team of threads. Internal."""

# First of all, since it counts the cores before the extension loads OpenMP.
from waco_kernels.runtime import machine as machine
