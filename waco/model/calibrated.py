"""Where `waco calibrate` keeps its models: by CPU and vector unit, since machines may share a home folder."""

import hashlib
from pathlib import Path

from waco.model.storage import model_hash
from waco_kernels.runtime.cache import cache_folder
from waco_kernels.runtime.target import Target


def calibration_folder(target: Target) -> Path:
    kind = hashlib.sha256(f"{target.cpu} {target.unit.name}".encode()).hexdigest()[:16]
    return cache_folder() / "calibration" / kind


def calibration_file(operation: str, target: Target) -> Path:
    """Named after the shipped model that it was fitted from, so that it never hides a newer one."""
    return calibration_folder(target) / f"{operation}-{str(model_hash(operation))[:16]}.safetensors"


def calibrated_model(operation: str, target: Target) -> Path | None:
    if calibration_folder(target).is_dir() and (file := calibration_file(operation, target)).is_file():
        return file
    return None
