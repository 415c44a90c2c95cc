"""What a process finds of an earlier one."""

from rushes.settings import Settings
from workers.scratch import scratch_folder


def test_only_abandoned_scratch_folders_are_removed(tmp_path):
    with scratch_folder(tmp_path) as abandoned:
        pass
    for folder in (abandoned, store := tmp_path / "rushes-private"):
        folder.mkdir()
    with scratch_folder(tmp_path) as held, scratch_folder(tmp_path) as own:
        assert set(tmp_path.iterdir()) == {store, held, own}


def test_a_stack_file_that_a_power_cut_left_empty_names_no_stack(tmp_path):
    (settings := Settings(home=tmp_path)).stack_file.touch()
    assert settings.local_stack() is None
