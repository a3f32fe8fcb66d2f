import errno
import os
import stat
import sys

import numpy as np
import pytest

from nnstudio import files
from nnstudio.errors import InputError
from nnstudio.project import write_project
from nnstudio.settings import Settings
from tests.models import conv_chain, detector, noise

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fail_writing(monkeypatch, number, after=0):
    """The disk takes `after` files, and refuses the next."""
    allowed = iter(range(after))

    def sync(_):
        if next(allowed, None) is None:
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(files.os, "fsync", sync)


@pytest.mark.parametrize(("number", "advice"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "Choose another")])
def test_a_project_survives_a_failed_save(tmp_path, monkeypatch, number, advice):
    write_project(Settings(models=["m.onnx"]), tmp_path / "p.nnstudio")
    before = contents(tmp_path)
    fail_writing(monkeypatch, number)
    with pytest.raises(InputError, match=rf"p\.nnstudio: .*{advice}"):
        write_project(Settings(models=["m.onnx"], chips=2), tmp_path / "p.nnstudio")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("first", "second", "after"),
    [
        ("profile -o out --autocrop --no-plots", "compile -o out -t snapdragon --no-plots", 3),
        ("crop -o out --autocrop", "crop -o out --outputs relu1", 1),
        ("graph -o out/g.png", "graph -o out/g.png --horizontal", 0),
    ],
)
def test_a_full_disk_leaves_the_earlier_output_whole(cli, qapp, tmp_path, monkeypatch, first, second, after):
    monkeypatch.chdir(tmp_path)
    assert cli(*first.split(), detector("m.onnx")).code == 0
    before = contents(tmp_path)
    fail_writing(monkeypatch, errno.ENOSPC, after)
    outcome = cli(*second.split(), "m.onnx")
    assert (outcome.code, "Free some space" in outcome.err) == (2, True)
    assert contents(tmp_path) == before


@posix_only
def test_a_save_keeps_permissions_and_writes_through_a_link(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    files.write_atomically(link, "new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o640)


@pytest.mark.skipif(sys.platform == "win32" or os.getuid() == 0, reason="needs permissions that bind")
@pytest.mark.parametrize("locked", [".", "a.txt"])
def test_a_read_only_file_or_folder_is_left_alone(tmp_path, locked):
    (tmp_path / "a.txt").write_text("old")
    (tmp_path / locked).chmod(0o555)
    with pytest.raises(InputError, match="Cannot write"):
        files.write_atomically(tmp_path / "a.txt", "new")
    assert contents(tmp_path) == {tmp_path / "a.txt": b"old"}


@posix_only
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="no ordinary file"):
        files.write_atomically(tmp_path / "pipe", "new")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(
    "line",
    [
        "crop core.onnx -o .",
        "export core.onnx -o .",
        "compile core.onnx --timings layers.csv -o .",
        "measure core.onnx --timings measured.csv -o .",
        "profile core.onnx --data samples -o samples",
        "diff core.onnx --data samples --dump dump -o dump",
        "graph p.nnstudio -o latency.png",
    ],
)
def test_no_command_writes_over_what_it_reads(cli, qapp, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    write_project(Settings(models=[conv_chain("core.onnx")], data="latency.png"), "p.nnstudio")
    (tmp_path / "latency.png").write_bytes(b"a sample")
    for name in ("layers.csv", "measured.csv"):
        (tmp_path / name).write_text("layer,ms\nconv1,1\nconv2,2\n")
    for name in ("samples", "dump"):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "x.npy", noise((1, 3, 16, 16)))
    before = contents(tmp_path)
    outcome = cli(*line.split())
    assert (outcome.code, "being read" in outcome.err) == (2, True)
    assert contents(tmp_path) == before
