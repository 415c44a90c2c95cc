import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "claims",
        sa.Column("asset_id", sa.Text, sa.ForeignKey("assets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.add_column("assets", sa.Column("folded_title", sa.Text, nullable=False, server_default=""))
    op.add_column("assets", sa.Column("priority", sa.Integer, nullable=False, server_default="3"))
    page = sa.text("SELECT id, record FROM assets WHERE id > :after ORDER BY id LIMIT 1000")
    fill = sa.text("UPDATE assets SET folded_title = :title, priority = :priority WHERE id = :id")
    connection, after = op.get_bind(), ""
    while records := [json.loads(row.record) for row in connection.execute(page, {"after": after})]:
        rows = [{"id": r["id"], "title": r["title"].casefold(), "priority": r["priority"]} for r in records]
        connection.execute(fill, rows)
        after = records[-1]["id"]
