# Run by clickhouse-connect.test.ts, with a port and a token. It prints what it read, as JSON.
import datetime
import json
import sys

import clickhouse_connect

client = clickhouse_connect.get_client(host="127.0.0.1", port=int(sys.argv[1]), password=sys.argv[2])
start = datetime.datetime(2026, 3, 10, 11, 0, tzinfo=datetime.timezone.utc)
rows = [[f"c{n % 3}", start, "/é" * (n % 40), n] for n in range(50_000)]
written = client.insert("app", rows, column_names=["customer", "timestamp", "path", "bytes"]).written_rows
client.insert("app_new", [["x"]], column_names=["blob1"])

totals = client.query(
    "SELECT customer, count(), sum(bytes), sum(lengthUTF8(path)), max(timestamp) FROM app WHERE customer != {other:String} GROUP BY 1 ORDER BY 1",
    parameters={"other": "c2"},
)
typed = client.query("SELECT toLowCardinality('a'), [1, NULL], map('k', 1.5), toDecimal64(1.25, 2), (1, 'b')")
try:
    client.query("SELECT * FROM other")
except clickhouse_connect.driver.exceptions.DatabaseError as error:
    refusal = str(error)

print(json.dumps({
    "ping": client.ping(),
    "revision": client.protocol_version,
    "written": written,
    "totals": totals.result_rows,
    "typed": typed.result_rows,
    "all": sum(row[0] for row in client.query("SELECT bytes, path FROM app").result_rows),
    "none": client.query("SELECT path FROM app WHERE 0").result_rows,
    "tables": client.command("SHOW TABLES"),
    "refusal": refusal,
}, default=str))
