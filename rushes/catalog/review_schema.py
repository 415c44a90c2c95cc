"""The tables behind the review and publishing policies."""

from sqlalchemy import Boolean, Column, Double, Index, MetaData, Table, Text


def define(metadata: MetaData) -> tuple[Table, Table, Table]:
    # A row outlives the deletion of its asset: that is when the file tends to come back.
    rejections = Table(
        "rejections",
        metadata,
        Column("tenant", Text, primary_key=True),
        Column("sha256", Text, primary_key=True),
        Column("asset_id", Text, primary_key=True),
        Column("reason_code", Text, nullable=False),
    )
    pauses = Table(
        "pauses",
        metadata,
        Column("tenant", Text, primary_key=True),
        Column("record", Text, nullable=False),
    )
    alarms = Table(
        "alarms",
        metadata,
        Column("asset_id", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("on_resume", Boolean, nullable=False),  # it is not due while publishing is paused
        Index("alarms_due", "due_at"),
    )
    return rejections, pauses, alarms
