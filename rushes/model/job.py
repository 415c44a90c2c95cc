"""What an asset's workflow is started with, and the commands that it takes."""

from rushes.model.asset import Asset, Event, Intake, Problem
from rushes.model.base import Model
from rushes.model.policy import Policy
from rushes.model.profile import Profile


class Caption(Model):
    """A subtitle file that came with the source, stored as an attachment."""

    sha256: str
    language: str
    label: str = ""


class Job(Model):
    asset_id: str
    profile: Profile
    policy: Policy
    captions: tuple[Caption, ...] = ()


class Retry(Model):
    """Resume a suspended asset. What `intake` sets replaces what the asset had."""

    actor: str
    intake: Intake


class Save(Model):
    asset: Asset
    events: tuple[Event, ...]


class Answer(Model):
    """The reply to a command. A refusal is no failure of the update, because it is recorded too."""

    asset: Asset
    refusal: Problem | None = None
