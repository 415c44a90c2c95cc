import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "overrides",
        sa.Column("queue", sa.Text, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
