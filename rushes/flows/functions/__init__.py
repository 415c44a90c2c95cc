"""What the author of a Python function imports."""

from rushes.flows.functions.decorator import function
from rushes.flows.functions.protocol import AssetInfo, Context, Frame
from rushes.model.errors import Code, RushesError
from rushes.model.hosting import Frames, Sound

__all__ = ["AssetInfo", "Code", "Context", "Frame", "Frames", "RushesError", "Sound", "function"]
