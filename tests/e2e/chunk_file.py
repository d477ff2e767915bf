"""Takes recordings apart into chunks, as docs/format.md describes them."""

import struct
import subprocess

HEADER_SIZE, CHUNK_HEADER_SIZE = 12, 24

Chunk = tuple[bytes, bytes]  # the tag and the contents


def read_chunks(file: bytes) -> list[Chunk]:
    chunks, at = [], HEADER_SIZE
    while at < len(file):
        tag, stored_size = struct.unpack_from("<4sI", file, at)
        at += CHUNK_HEADER_SIZE + stored_size
        chunks.append((tag, subprocess.run(["zstd", "-dc"], input=file[at - stored_size:at],
                                           check=True, capture_output=True).stdout))
    return chunks
