"""Sign a figure's file with a digest in its metadata, so that any later edit can be seen."""

import re
from hashlib import sha256
from zlib import crc32

UNSIGNED = "sslmc " + 16 * "0"  # given to matplotlib, and then filled in
# In a PNG, the four bytes of its checksum follow it.
_SIGNATURE = re.compile(rb"(Software\0)?(sslmc [0-9a-f]{16})(?(1)(?s:.{4}))")
# The figures beside a manifest of format 4 or older have matplotlib's metadata without the date.
_UNDATED = re.compile(
    rb"(?s)\x89PNG.{33}pHYs\0\0\x17\x12"
    rb"|%PDF-1\.4\n%\xac\xdc(?!.*/Producer)"
    rb"|<\?xml(?!.*(<dc:date>|inkscape)).*id=\"figure_1\""
    rb"|%!PS-Adobe(?!.*%%CreationDate).*%%Creator: Matplotlib"
)


def _signature(data: bytes) -> bytes:
    """Compute the signature of a figure's file, from all its bytes but the signature itself."""
    return b"sslmc " + sha256(_SIGNATURE.sub(b"", data, count=1)).hexdigest()[:16].encode()


def signed(data: bytes) -> bytes:
    """Replace the placeholder UNSIGNED in a figure's file with the file's signature.

    The length stays the same, since PDF and TIFF hold offsets.
    """
    signature = _signature(data)
    before, _, after = data.partition(UNSIGNED.encode())
    if data.startswith(b"\x89PNG"):
        after = crc32(b"tEXtSoftware\0" + signature).to_bytes(4) + after[4:]
    return before + signature + after


def is_our_figure(data: bytes, *, may_be_unsigned: bool = False) -> bool:
    """Tell whether these bytes are a figure that sslmc wrote, and that no one has edited.

    may_be_unsigned also accepts a figure that looks like one from before figures were signed.
    """
    if match := _SIGNATURE.search(data):
        # Git may change the line ends of an SVG or EPS file, which is no edit.
        return match[2] in (_signature(data), _signature(data.replace(b"\r\n", b"\n")))
    return may_be_unsigned and bool(_UNDATED.match(data))
