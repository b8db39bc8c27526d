# Run by python-tools.test.ts, with a port and a token. It prints what each way of writing stored, as JSON.
import json
import sys

import pandas
import sqlalchemy as sa

frame = pandas.DataFrame({
    "timestamp": pandas.to_datetime(["2026-03-10 11:00:00", "2026-03-10 11:00:01"]),
    "path": ["it's 100% \\ é", None],
    "amount": [1.5, None],
    "order_id": [2**53 + 1, 2],
    "paid": [True, False],
    "event_id": [17, 17],
})
engine = sa.create_engine(f"clickhousedb://any:{sys.argv[2]}@127.0.0.1:{sys.argv[1]}/analytics")
stored = {}
with engine.connect() as connection:
    # Several rows go as Native, and a single one as VALUES.
    for way, chunksize in [("bulk", None), ("single", 1)]:
        table = f"frame_{way}"
        connection.exec_driver_sql(pandas.io.sql.get_schema(frame.reset_index(), table))
        frame.to_sql(table, connection, if_exists="append", chunksize=chunksize)
        select = (
            "SELECT `index`, toString(timestamp), path, amount, toString(order_id), toString(paid),"
            f" toString(file_event_id) FROM {table} ORDER BY 1"
        )
        stored[way] = [list(row) for row in connection.execute(sa.text(select))]
print(json.dumps(stored))
