from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, MetaData, Table, Text

VERSION = "0006"  # the newest migration

metadata = MetaData()

# `record` is the Asset and `job` the Job, as JSON. Most other columns repeat what is searched or summed.
# Times are epoch seconds, which both databases compare alike.
assets = Table(
    "assets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("state_since", Double, nullable=False),
    Column("error_code", Text),
    Column("batch", Text),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("media_seconds", Double, nullable=False),
    Column("check_at", Double),  # when to make sure that it has a run; null if it needs none
    Column("idempotency_key", Text),
    Column("request_hash", Text),
    Column("external_id", Text),  # this and the metadata are not in the record
    Column("metadata", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("record", Text, nullable=False),
    Column("job", Text, nullable=False),
    Column("folded_title", Text, nullable=False, server_default=""),  # SQLite knows the cases of ASCII only
    Column("priority", Integer, nullable=False, server_default="3"),
    Index("assets_by_tenant", "tenant", "id"),
    Index("assets_by_state", "tenant", "state", "id"),
    Index("assets_by_error", "tenant", "error_code", "id"),
    Index("assets_by_batch", "tenant", "batch", "id"),
    Index("assets_by_external_id", "tenant", "external_id", "id"),
    Index("assets_by_key", "tenant", "idempotency_key", unique=True),
    Index("assets_to_check", "check_at"),
)

events = Table(
    "events",
    metadata,
    Column("asset_id", Text, ForeignKey("assets.id", ondelete="CASCADE"), primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("record", Text, nullable=False),
)

# Running sums over a tenant's assets and extras, changed in the same transactions.
usage = Table(
    "usage",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("media_seconds", Double, nullable=False),
)

# What flows and functions keep in the store.
extras = Table(
    "extras",
    metadata,
    Column("owner", Text, primary_key=True),  # an asset, or a flow's run that is about none
    Column("stored_bytes", BigInteger, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("record", Text, nullable=False),
    Index("keys_by_hash", "sha256", unique=True),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

claims = Table(
    "claims",
    metadata,
    Column("asset_id", Text, ForeignKey("assets.id", ondelete="CASCADE"), primary_key=True),
    Column("holder", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

overrides = Table(
    "overrides",
    metadata,
    Column("queue", Text, primary_key=True),
    Column("record", Text, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("enabled", Boolean, nullable=False),
    Index("webhooks_by_tenant", "tenant"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("asset_id", Text, nullable=False),
    Column("payload", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("last_result", Text),
    Column("due_at", Double),  # null unless it is pending
    Column("ended_at", Double),
    Index("deliveries_due", "webhook_id", "due_at"),
    Index("deliveries_ended", "ended_at"),
    Index("deliveries_by_asset", "asset_id"),
)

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

flow_runs = Table(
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
