"""The same files without compression, whose checksums would stop a fuzzer's changes at the door."""

import gzip
import io
import struct
import zlib


def _read_varint(source):
    number = shift = 0
    while True:
        [byte] = source.read(1)
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number


def _varint(number):
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def plain_avro(content):
    marker = content[-16:]
    header, *blocks, _ = content.split(marker)
    if b"\x0edeflate" not in header:
        return content
    parts = [header.replace(b"\x0edeflate", b"\x08null")]
    for block in map(io.BytesIO, blocks):
        count, _ = _read_varint(block), _read_varint(block)
        records = zlib.decompress(block.read(), wbits=-15)
        parts.append(_varint(count) + _varint(2 * len(records)) + records)
    return marker.join([*parts, b""])


def with_one_block(content, records):
    """An Avro file with the header of `content`, whose codec is deflate."""
    marker = content[-16:]
    block = zlib.compress(records, 1, wbits=-15)
    return marker.join([content.partition(marker)[0], b"\2" + _varint(2 * len(block)) + block, b""])


def plain_hfile(content):
    """For one of limno's with a single block of data."""
    header = struct.Struct(">8sIIqBII")
    plain, offsets, at = b"", {}, 0
    while at < len(content) - 4096:
        magic, size, _, _, _, _, end = header.unpack_from(content, at)
        block = gzip.decompress(content[at + header.size : at + end])
        offsets[at] = len(plain)
        plain += header.pack(magic, len(block), len(block), -1, 0, 0, header.size + len(block))
        plain += block
        at += header.size + size

    trailer = io.BytesIO(content[at + 8 :])
    _read_varint(trailer)
    fields = b""
    for field in range(1, 9):
        tag, number = _read_varint(trailer), _read_varint(trailer)
        fields += _varint(tag) + _varint(offsets[number] if field <= 2 else number)
    fields += bytes([12 * 8, 2])  # the codec "none"
    start = content[at : at + 8] + _varint(len(fields)) + fields
    return plain + start.ljust(4092, b"\0") + content[-4:]
