import yaml

from rushes.model.policy import Policy
from rushes.model.profile import Profile
from tests.support.manual import examples


def test_the_fleet_page_has_the_defaults_and_valid_profiles():
    policy, pooled, ranked = map(yaml.safe_load, examples("fleet.md", "yaml"))
    assert Policy.model_validate(policy) == Policy()
    assert Profile.model_validate(pooled).pool == "studio"
    assert [rung.priority for rung in Profile.model_validate(ranked).video.rungs] == [4, None, 2]
