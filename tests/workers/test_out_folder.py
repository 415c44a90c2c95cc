import json

from workers.out_folder import LIST, replacing


def write(folder, *names, source=None):
    with replacing(folder, names, source):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("made")
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")} - {LIST}


def test_only_an_earlier_runs_untouched_files_go(tmp_path):
    write(tmp_path, "master.m3u8", "720p/1.m4s", "360p/1.m4s", "poster.jpg", "download.mp4", "gone.vtt")
    (tmp_path / "360p/notes.txt").write_text("mine")
    (tmp_path / "poster.jpg").write_text("retouched")
    (tmp_path / "gone.vtt").unlink()
    left = write(tmp_path, "master.m3u8", source=tmp_path / "download.mp4")
    assert left == {"master.m3u8", "360p", "360p/notes.txt", "poster.jpg", "download.mp4"}
    assert write(tmp_path, "64k.mp3") == left - {"master.m3u8"} | {"64k.mp3"}


def test_a_folder_that_is_no_longer_needed_goes(tmp_path):
    write(folder := tmp_path / "out-private", "192k.mp3")
    write(folder)
    write(folder)
    assert not folder.exists()


def test_a_list_that_is_damaged_or_leads_outside_removes_nothing(tmp_path):
    write(tmp_path, "mine.txt")
    stamp = json.loads((tmp_path / LIST).read_text())["files"]["mine.txt"]
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path)
    outside = dict.fromkeys(["../mine.txt", "link/mine.txt", str(tmp_path / "mine.txt")], stamp)
    for text in (json.dumps({"files": outside}), "{", "[]"):
        (out / LIST).write_text(text)
        write(out, "master.m3u8")
        assert (tmp_path / "mine.txt").exists()
