import pytest
import yaml

from rushes.model.errors import RushesError
from rushes.settings import Settings
from rushes.storage.stores import Stores

ELSEWHERE = {"endpoint": "https://s3.example.com"}


def open_with(tmp_path, store):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"stores": {"eu": store}}))
    return Stores.open(Settings(home=tmp_path, config=tmp_path / "config.yaml"))


@pytest.mark.parametrize(
    ("private", "public", "mirror", "cause"),
    [
        ("/srv/www/private", "/srv/www", "/srv/b", "must not lie inside"),
        ("s3://b/private", "s3://a", "s3://b/", "must not lie inside"),
        ("/srv/private", "/srv/www", "/srv/b/../www/", "two origins at one location"),
        ("/srv/private", "/srv/www", "/srv/private/protected", "two origins at one location"),
        ("s3://a/private", "s3://a/public", "s3://a/public/", "two origins at one location"),
    ],
)
def test_locations_that_overlap_are_refused(tmp_path, private, public, mirror, cause):
    with pytest.raises(RushesError, match=cause):
        open_with(tmp_path, {"private": private, "public": public, "mirrors": {"b": {"public": mirror}}})


def test_a_bucket_of_the_same_name_on_another_server_is_another_location(tmp_path):
    mirrors = {"same": {"public": "s3://a/public", **ELSEWHERE}, "above": {"public": "s3://a", **ELSEWHERE}}
    stores = open_with(tmp_path, {"private": "s3://a/private", "public": "s3://a/public", "mirrors": mirrors})
    assert {"mirror-same", "mirror-above"} < set(stores.named["eu"].origins)
