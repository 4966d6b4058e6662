import os

import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.storage import atomic_write, check_writable, read_arrays


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    def fail_halfway():
        with atomic_write(tmp_path / "kept") as file:
            file.write(b"ne")
            raise OSError("full")

    (tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(OSError, match="full"):
        fail_halfway()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_link_is_written_through_and_a_pipe_is_left_alone(tmp_path):
    (link := tmp_path / "link").symlink_to("elsewhere/file")
    check_writable(link)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (tmp_path / "elsewhere/file").read_bytes() == b"new"
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not a plain file"), atomic_write(pipe):
        pass
    assert pipe.is_fifo()


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", classes=np.array([{}], object))
    with pytest.raises(InputError, match="plain arrays"):
        read_arrays(tmp_path / "a.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_any_damaged_byte_is_refused_or_harmless(tmp_path, save):
    save(path := tmp_path / "a.npz", a=np.arange(5.0))
    whole, refused = path.read_bytes(), 0
    for place in range(len(whole)):
        for flipped in (0x01, 0xFF):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ flipped]) + whole[place + 1 :])
            try:
                assert all(a.tolist() == [0, 1, 2, 3, 4] for a in read_arrays(path).values())
            except InputError:
                refused += 1
    assert refused > len(whole) / 2


def test_an_output_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="Cannot write"):
            check_writable(path)
