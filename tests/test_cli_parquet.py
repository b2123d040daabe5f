"""`flightd put` reads Parquet of kinds that pyarrow reads and does not write."""

import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SNAPPY, GZIP, BROTLI, LZ4, ZSTD = 1, 2, 4, 5, 6
NUMBERS = struct.pack("<4i", 7, 7, -1, 9)


class Long(int):
    """Thrift's i64. Any other int is an i32."""


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def thrift(value):
    """Returns the type and the bytes of a value in the compact protocol. A dict is a struct, by field id."""
    match value:
        case int():
            return 6 if isinstance(value, Long) else 5, varint(2 * value)
        case bytes():
            return 8, varint(len(value)) + value
        case list():
            return 9, bytes([len(value) << 4 | thrift(value[0])[0]]) + b"".join(thrift(v)[1] for v in value)
    fields = ((key, *thrift(field)) for key, field in value.items())
    return 12, b"".join(bytes([kind]) + varint(2 * key) + text for key, kind, text in fields) + b"\0"


def parquet(codec, encoded, decoded=NUMBERS, annotation=None):
    """Returns a file of four optional int32s in one version 2 page. They are null if it has no values."""
    levels = bytes([4 << 1, bool(decoded)])
    header = {1: 4, 2: 0 if decoded else 4, 3: 4, 4: 0, 5: len(levels), 6: 0}
    page = thrift({1: 3, 2: len(levels + decoded), 3: len(levels + encoded), 8: header})[1] + levels + encoded
    size = Long(len(page))
    chunk = {2: Long(4), 3: {1: 1, 2: [0], 3: [b"x"], 4: codec, 5: Long(4), 6: size, 7: size, 9: Long(4)}}
    schema = [{4: b"schema", 5: 1}, {1: 1, 3: 1, 4: b"x"} | ({10: annotation} if annotation else {})]
    footer = thrift({1: 2, 2: schema, 3: Long(4), 4: [{1: [chunk], 2: size, 3: Long(4)}]})[1]
    return b"PAR1" + page + footer + struct.pack("<i", len(footer)) + b"PAR1"


def lz4(data):
    return pa.compress(data, "lz4_raw", asbytes=True)


def hadoop(*blocks):
    return b"".join(struct.pack(">2i", len(block), len(lz4(block))) + lz4(block) for block in blocks)


FILES = {
    f"empty page, codec {codec}": parquet(codec, b"", b"") for codec in (SNAPPY, GZIP, BROTLI, LZ4, ZSTD)
} | {
    "Hadoop's LZ4": parquet(LZ4, hadoop(NUMBERS)),
    "Hadoop's LZ4 in two blocks": parquet(LZ4, hadoop(NUMBERS[:5], NUMBERS[5:])),
    "bare LZ4": parquet(LZ4, lz4(NUMBERS)),
    "future logical type": parquet(0, NUMBERS, annotation={2555: {}}),
}


@pytest.mark.parametrize("case", FILES)
def test_parquet_of_other_writers(cli, server, name, case):
    cli("put", name, stdin=FILES[case])
    want = [None] * 4 if "empty" in case else [7, 7, -1, 9]
    assert (
        server.get(name)["x"].to_pylist() == pq.read_table(pa.py_buffer(FILES[case]))["x"].to_pylist() == want
    )


@pytest.mark.parametrize(
    ("codec", "encoded"), [(SNAPPY, b""), (LZ4, hadoop(NUMBERS)[:-1]), (LZ4, hadoop(NUMBERS[:8]))]
)
def test_a_page_that_lacks_its_values_is_refused(cli, name, codec, encoded):
    assert "damaged" in cli.fails("put", name, stdin=parquet(codec, encoded))
