"""Tell a file's format from its first bytes."""

import re

LENGTH = 300
_READ = {
    "Parquet": rb"PAR1",
    "Feather": rb"ARROW1",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    # Before version 13: the release, the byte order and a 1.
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
# What users are told a file is, and how to get a table out of it.
_UNPACK, _EXPORT = "Unpack it first.", "Save its table as CSV."
_NOT_READ = {
    rb"(RD[ABX][23]\n)?[ABX]\n\x00\x00\x00[\x02\x03]": ("an R data file", "Use write.csv in R."),
    rb"BZh[1-9]1AY": ("compressed by bzip2", _UNPACK),
    rb"\xfd7zXZ": ("compressed by xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed by Zstandard", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb".{257}ustar[\x00 ]": ("a tar archive", _UNPACK),
    rb"FEA1": ("Feather of version 1", "Write it as version 2."),
    rb"\xff\xff\xff\xff": ("an Arrow stream", "Write it as Feather or Parquet."),
    rb"\*\*COMPRESSED\*\*": ("a SAS CPORT file", "Save it as .sas7bdat or .xpt."),
    rb".{0,200}SPSS PORT FILE": ("an SPSS portable file", "Save it as .sav."),
    rb"SQLite format 3": ("an SQLite database", _EXPORT),
    rb".{4}Standard (Jet|ACE) DB": ("an Access database", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"%PDF-": ("a PDF document", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff": ("a picture", _EXPORT),
    rb'(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*")': ("JSON", _EXPORT),
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": ("HTML or XML", _EXPORT),
}


def format_of(start: bytes) -> str:
    """One of the formats that are read; anything else counts as text."""
    return next((name for name, mark in _READ.items() if re.match(mark, start)), "text")


def not_text(start: bytes) -> tuple[str, str] | None:
    """What a file is and what to do about it, if these first bytes are not a table's text."""
    if (packed := format_of(start)) != "text":
        return f"a gzipped {packed} file", _UNPACK
    return next((kind for mark, kind in _NOT_READ.items() if re.match(mark, start, re.S)), None)
