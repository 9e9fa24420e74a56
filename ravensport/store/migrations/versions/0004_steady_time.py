"""The time by which old things are erased, and a client's earlier tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("clock", sa.Column("steady_time", sa.Double))
    keys = sa.table("keys", sa.column("id"), sa.column("client", sa.JSON))
    for key_id, client in op.get_bind().execute(sa.select(keys)).all():
        if client:
            del client["salt"]
            access = [client.pop(name) for name in ("previous_digest", "previous_expires_at", "rotated_at")]
            client["earlier"] = [["", *access]] if access[0] else []
            op.execute(sa.update(keys).where(keys.c.id == key_id).values(client=client))
