import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    required = ("position", "tenant", "flow", "state", "root_id", "execution", "summary", "record")
    op.create_table(
        "flow_runs",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in required),
        *(sa.Column(name, sa.Text) for name in ("asset_id", "parent", "request")),
    )
    op.create_index("flow_runs_by_parent", "flow_runs", ["tenant", "parent", "position"])
    op.create_index("flow_runs_by_state", "flow_runs", ["tenant", "state", "position"])
    op.create_index("flow_runs_by_asset", "flow_runs", ["asset_id", "position"])
    op.create_index("flow_runs_by_root", "flow_runs", ["root_id"])
