import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "assets",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("state_since", sa.Double, nullable=False),
        sa.Column("error_code", sa.Text),
        sa.Column("batch", sa.Text),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False),
        sa.Column("media_seconds", sa.Double, nullable=False),
        sa.Column("check_at", sa.Double),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_hash", sa.Text),
        sa.Column("external_id", sa.Text),
        sa.Column("metadata", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Index("assets_by_tenant", "tenant", "id"),
        sa.Index("assets_by_state", "tenant", "state", "id"),
        sa.Index("assets_by_error", "tenant", "error_code", "id"),
        sa.Index("assets_by_batch", "tenant", "batch", "id"),
        sa.Index("assets_by_external_id", "tenant", "external_id", "id"),
        sa.Index("assets_by_key", "tenant", "idempotency_key", unique=True),
        sa.Index("assets_to_check", "check_at"),
    )
    op.create_table(
        "events",
        sa.Column("asset_id", sa.Text, sa.ForeignKey("assets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
    op.create_table(
        "usage",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False),
        sa.Column("media_seconds", sa.Double, nullable=False),
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Index("keys_by_hash", "sha256", unique=True),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("enabled", sa.Boolean, nullable=False),
        sa.Index("webhooks_by_tenant", "tenant"),
    )
    op.create_table(
        "deliveries",
        sa.Column("webhook_id", sa.Text, sa.ForeignKey("webhooks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("asset_id", sa.Text, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("last_result", sa.Text),
        sa.Column("due_at", sa.Double),
        sa.Column("ended_at", sa.Double),
        sa.Index("deliveries_due", "webhook_id", "due_at"),
        sa.Index("deliveries_ended", "ended_at"),
        sa.Index("deliveries_by_asset", "asset_id"),
    )
