"""Takes recordings apart and puts them together, as docs/formats.md describes and without ucov."""

import ctypes
import struct
from collections.abc import Iterable

FILE_HEADER = b"\x89ucov\r\n\x1a\1\0\0\0"
CHUNK_HEADER_SIZE = 24

Chunk = tuple[bytes, bytes]  # the tag and the contents

ZSTD, XXHASH = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0")
XXHASH.XXH3_64bits_withSeed.restype = ctypes.c_uint64


def size_of(data: bytes | ctypes.Array[ctypes.c_char]) -> ctypes.c_size_t:
    return ctypes.c_size_t(len(data))


def checksum(data: bytes, seed: int = 0) -> int:
    return int(XXHASH.XXH3_64bits_withSeed(data, size_of(data), ctypes.c_uint64(seed)))


def read_chunks(file: bytes) -> list[Chunk]:
    chunks, at = [], len(FILE_HEADER)
    while at < len(file):
        tag, stored_size, size = struct.unpack_from("<4sII", file, at)
        at += CHUNK_HEADER_SIZE + stored_size
        stored, contents = file[at - stored_size:at], ctypes.create_string_buffer(size)
        assert ZSTD.ZSTD_decompress(contents, size_of(contents), stored, size_of(stored)) == size
        chunks.append((tag, contents.raw))
    return chunks


def seal(tag: bytes, contents: bytes, size: int = 0, stored_size: int = 0) -> bytes:
    """A whole chunk. Its checksums are right, even if it is given sizes that are not."""
    room = ctypes.create_string_buffer(len(contents) * 2 + 100)
    length = ZSTD.ZSTD_compress(room, size_of(room), contents, size_of(contents), 1)
    stored = room.raw[:length]
    start = struct.pack("<4sII", tag, stored_size or length, size or len(contents))
    return start + struct.pack("<IQ", checksum(start) & 0xffffffff, checksum(stored)) + stored


def join_chunks(chunks: Iterable[Chunk]) -> bytes:
    """A recording, whose DONE chunk is made anew."""
    file, chain = FILE_HEADER, 0
    for tag, contents in chunks:
        chunk = seal(tag, struct.pack("<Q", chain) if tag == b"DONE" else contents)
        chain = checksum(chunk[:CHUNK_HEADER_SIZE], chain)
        file += chunk
    return file


def numbers(*values: int) -> bytes:
    """As unsigned LEB128."""
    return bytes(value >> shift & 0x7f | 0x80 * (value >> shift > 0x7f)
                 for value in values for shift in range(0, value.bit_length() or 1, 7))
