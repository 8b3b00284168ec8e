"""Images travel and rest as frames.

A frame is a uint32 byte count, then an LZ4 block, or the raw image if that is no larger.
"""

import math
from collections.abc import Iterable

import cramjam
import numpy as np
from numpy.typing import NDArray

from autoeg.errors import InvalidInput

HEADER = 4


def frame(raw: bytes) -> bytes:
    block = cramjam.lz4.compress_block(raw, store_size=False)
    body = bytes(block) if len(block) < len(raw) else raw
    return len(body).to_bytes(HEADER, "little") + body


def split(data: bytes, most: float = math.inf) -> list[bytes]:
    frames: list[bytes] = []
    at = 0
    while at < len(data):
        end = at + HEADER + int.from_bytes(data[at : at + HEADER], "little")
        if end > len(data):
            raise InvalidInput("an image's byte count runs past the end of its column")
        if len(frames) >= most:
            raise InvalidInput(f"a column holds more than the {most} images that it should")
        frames.append(data[at:end])
        at = end
    return frames


def unpack(frames: Iterable[bytes], images: Iterable[NDArray[np.uint8]]) -> None:
    """Fills each flat array of `images` from its frame."""
    for framed, image in zip(frames, images, strict=True):
        body = memoryview(framed)[HEADER:]
        if len(body) == image.size:
            image.data[:] = body
            continue
        try:
            size = cramjam.lz4.decompress_block_into(body, image.data, output_len=image.size)
        except cramjam.DecompressionError as error:
            raise InvalidInput(f"an image is neither raw nor an LZ4 block: {error}") from None
        if size != image.size:
            raise InvalidInput(f"an image unpacks to {size} bytes, but the table stores {image.size}")
