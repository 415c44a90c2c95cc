import os

import pytest

from rushes.model.errors import RushesError
from rushes.settings import Settings, load_settings, local_user


@pytest.mark.parametrize(("name", "value"), [("url", "localhost:8080"), ("webhook_retry_seconds", "5, nan")])
def test_a_value_that_cannot_work_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"RUSHES_{name.upper()}", value)
    with pytest.raises(RushesError, match=f"settings: {name}"):
        load_settings()


def test_a_user_without_a_name_goes_by_the_id(monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 987654)
    assert local_user() == "uid 987654"


def test_a_stack_file_that_a_power_cut_left_empty_names_no_stack(tmp_path):
    (settings := Settings(home=tmp_path)).stack_file.touch()
    assert settings.local_stack() is None
