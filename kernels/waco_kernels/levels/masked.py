"""M: a bit for each coordinate of a short axis, and positions only for those that are set."""

import numpy as np

from waco_kernels.levels.kind import Kind, Packing, Stored
from waco_kernels.packing import native


def _bits(extent: int) -> int:
    return next(bits for bits in (8, 16, 32) if extent <= bits)


class Masked(Kind):
    def pack(self, packing: Packing) -> int:
        pointers = packing.allocate("pointers", packing.parents + 1, np.int32)
        masks = packing.allocate("masks", packing.parents, f"uint{_bits(packing.extent)}")
        count = len(native.compress(packing.positions, packing.coordinates, pointers, unique=True))
        if count:
            masks[:] = np.add.reduceat(np.uint32(1) << packing.coordinates.view(np.uint32), pointers[:-1])
        return count

    @staticmethod
    def masks(stored: Stored) -> str:
        return stored.array("masks", f"uint{_bits(int(stored.extent()))}_t")
