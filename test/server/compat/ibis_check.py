# Run by python-tools.test.ts, with a port and a token. It prints what it read, as JSON.
import datetime
import json
import sys

import ibis

connection = ibis.clickhouse.connect(host="127.0.0.1", port=int(sys.argv[1]), password=sys.argv[2])
ev = connection.table("ev")
orders = connection.table("orders")
recent = ev.filter(ev.timestamp >= datetime.datetime(2026, 3, 9))
by_country = recent.group_by("country").aggregate(n=recent.count(), total=recent.amount.sum()).order_by("country")

print(json.dumps({
    "tables": connection.list_tables(),
    "columns": list(ev.head().execute().columns),
    "byCountry": by_country.execute().values.tolist(),
    "arrow": ev.order_by("amount").limit(2).to_pyarrow()["amount"].to_pylist(),
    "joined": int(ev.inner_join(orders, "index1").count().execute()),
    "bySql": connection.sql("SELECT count() AS n FROM ev").execute()["n"].tolist(),
    "sampled": int(ev.sample(0.5).count().execute()),
}))
