from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, MetaData, Table, Text

VERSION = "0001"  # the newest migration

metadata = MetaData()

# `record` is the Asset and `job` the Job, as JSON. The other columns repeat what is searched by.
assets = Table(
    "assets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("record", Text, nullable=False),
    Column("job", Text, nullable=False),
    Index("assets_by_tenant", "tenant", "id"),
    Index("assets_by_state", "tenant", "state", "id"),
)

events = Table(
    "events",
    metadata,
    Column("asset_id", Text, ForeignKey("assets.id", ondelete="CASCADE"), primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("record", Text, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("caller", Text, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
