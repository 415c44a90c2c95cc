"""The table of flows' runs."""

from sqlalchemy import Column, Index, MetaData, Table, Text


def define(metadata: MetaData) -> Table:
    return Table(
        "flow_runs",
        metadata,
        Column("id", Text, primary_key=True),
        Column("position", Text, nullable=False),  # sorts by the time of creation, and is the cursor
        Column("tenant", Text, nullable=False),
        Column("flow", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("asset_id", Text),
        Column("root_id", Text, nullable=False),
        Column("parent", Text),
        Column("execution", Text, nullable=False),  # Temporal's run id, of the latest attempt
        Column("summary", Text, nullable=False),  # the FlowRun without its steps
        Column("record", Text, nullable=False),
        Column("request", Text),  # the Order, with the flows that it fixed; null for a sub-flow
        Index("flow_runs_by_parent", "tenant", "parent", "position"),
        Index("flow_runs_by_state", "tenant", "state", "position"),
        Index("flow_runs_by_asset", "asset_id", "position"),
        Index("flow_runs_by_root", "root_id"),
    )
