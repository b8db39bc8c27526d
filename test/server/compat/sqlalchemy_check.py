# Run by python-tools.test.ts, with a port and a token. It prints what it read, as JSON.
import json
import sys

import pandas
import sqlalchemy as sa

engine = sa.create_engine(f"clickhousedb://any:{sys.argv[2]}@127.0.0.1:{sys.argv[1]}/default")
with engine.connect() as connection:
    table = sa.Table("ev", sa.MetaData(), schema="default", autoload_with=connection)
    by_country = (
        sa.select(table.c.country, sa.func.count(), sa.func.sum(table.c.amount))
        .where(table.c.timestamp >= "2026-03-09 00:00:00")
        .group_by(table.c.country)
        .order_by(table.c.country)
    )
    frame = pandas.read_sql(sa.select(table).order_by(table.c.amount).limit(2), connection)
    print(json.dumps({
        "columns": [column.name for column in table.columns],
        "byCountry": [list(row) for row in connection.execute(by_country)],
        "frame": frame[["index1", "amount"]].values.tolist(),
        "text": pandas.read_sql("SELECT count() AS n FROM ev", connection).values.tolist(),
    }))
