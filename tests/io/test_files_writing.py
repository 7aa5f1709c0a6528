"""Output is whole or absent, never replaces the input, and is safe to open in a spreadsheet."""

import errno
import io
import os
import sys

import polars as pl
import pytest

from leastwise.errors import DataError, LeastwiseError
from leastwise.io import read, write_atomically, write_table

FRAME = pl.DataFrame({"x": [-1.5, None, 1 / 3], "town": ["Évora", "a,b", "c"]})


@pytest.mark.parametrize("suffix", ["csv", "TSV", "parquet"])
def test_round_trip(tmp_path, suffix):
    write_table(iter([FRAME, FRAME]), path := tmp_path / f"out.{suffix}")
    assert read(path).equals(pl.concat([FRAME, FRAME]))
    assert list(tmp_path.iterdir()) == [path]
    (ordinary := tmp_path / "ordinary").touch()
    assert path.stat().st_mode == ordinary.stat().st_mode


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, DataError])
def test_failure_keeps_the_old_file(tmp_path, suffix, failure):
    def batches():
        yield FRAME
        raise failure

    (path := tmp_path / f"out.{suffix}").write_text("old")
    with pytest.raises(failure):
        write_table(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_refusals(tmp_path):
    (source := tmp_path / "in.csv").write_text("x\n1\n")
    (link := tmp_path / "link.csv").hardlink_to(source)
    with pytest.raises(LeastwiseError, match="also the input"):
        write_table([FRAME], link, inputs=[source])
    with pytest.raises(LeastwiseError, match=r"out\.csv: its folder does not exist"):
        write_table([FRAME], tmp_path / "none" / "out.csv")
    with pytest.raises(LeastwiseError, match="output format"):
        write_table([FRAME], tmp_path / "out.doc")
    with pytest.raises(LeastwiseError, match=r"out\.csv: No space"), write_atomically(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert set(tmp_path.iterdir()) == {source, link}


def test_text_cannot_become_a_formula(capsys):
    write_table([pl.DataFrame({"=a": ["=1+1", " @x", "-1+2", "-1.5", "ok"], "b": -2.5})], "-")
    lines = capsys.readouterr().out.splitlines()
    assert lines == ["'=a,b", "'=1+1,-2.5", "' @x,-2.5", "'-1+2,-2.5", "-1.5,-2.5", "ok,-2.5"]


def test_defused_text_reads_back(tmp_path):
    frame = pl.DataFrame({"-x": ["-", "+/+", "'-", "'tis", "=1"], "y": range(5)})
    write_table([frame], tmp_path / "out.csv")
    assert read(tmp_path / "out.csv").equals(frame)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_private_file_stays_private(tmp_path, mode):
    (path := tmp_path / "out.csv").touch(mode)
    with write_atomically(path) as temporary:
        assert temporary.stat().st_mode & 0o077 == 0
    assert path.stat().st_mode & 0o777 == mode


def test_a_full_disk_under_standard_output(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Full()))
    with pytest.raises(LeastwiseError, match="standard output: No space"):
        write_table([FRAME], "-")
