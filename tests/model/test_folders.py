import pytest

from rushes.cli.folders import read_folder
from rushes.model.errors import RushesError

A, B, C = "ab" * 32, "cd" * 32, "ef" * 16


def read(folder, files, encoding="utf-8"):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding, newline="\r\n")
    sources, notes = read_folder(folder)
    found = {
        path.relative_to(folder).as_posix(): (each.checksums, [file.name for file in each.subtitles])
        for path, each in sources.items()
    }
    return found, [note.removeprefix(f"{folder}/") for note in notes]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["SHA256SUMS", "sha256sum.txt", "card 1.SHA256"])
def test_a_list_gives_each_file_the_checksum_of_its_own_path(tmp_path, name, encoding):
    files = {"a b.mp4": "", "day/a b.mp4": "", "other.mp4": "", "day/MD5SUMS": f"MD5 (a b.mp4) = {C}\n"}
    files[name] = f"{A.upper()} *./a b.mp4\n{B}  day\\a b.mp4\n{A}  gone.mp4\n"
    assert read(tmp_path, files, encoding) == (
        {"a b.mp4": ({"sha256": A}, []), "day/a b.mp4": ({"sha256": B, "md5": C}, []), "other.mp4": ({}, [])},
        [f"{name} lists gone.mp4, which is not there."],
    )


def test_a_list_from_a_mac_finds_its_files(tmp_path):
    files = {"caf\u00e9.mp4": "", "SHA256SUMS": f"{A}  cafe\u0301.mp4"}
    assert read(tmp_path, files) == ({"caf\u00e9.mp4": ({"sha256": A}, [])}, [])


def test_a_files_own_checksum_goes_first_and_must_be_readable(tmp_path):
    files = {"a.mp4": "", "a.sha256": A, "SHA256SUMS": f"{B}  a.mp4"}
    assert read(tmp_path, files)[0] == {"a.mp4": ({"sha256": A}, [])}
    with pytest.raises(RushesError, match="no 64-digit checksum"):
        read(tmp_path, {"a.sha256": C})


def test_subtitles_go_with_the_source_of_their_name_and_strays_are_named(tmp_path):
    names = ["ep.mp4", "ep.1.mp4", "ep.srt", "ep.en.SRT", "ep.1.srt", "ep.1.pt-BR.vtt", "film.srt", "._ep.de.srt"]
    assert read(tmp_path, dict.fromkeys(names, "") | {"MD5SUMS": f"{C}  /card/ep.mp4"}) == (
        {"ep.1.mp4": ({}, ["ep.1.pt-BR.vtt", "ep.1.srt"]), "ep.mp4": ({}, ["ep.en.SRT", "ep.srt"])},
        [f"{name} belongs to no source, and is left out." for name in ("MD5SUMS", "film.srt")],
    )
