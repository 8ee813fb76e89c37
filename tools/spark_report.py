"""Prints the function profile and the message matrix as `hetscope report --json` has them.

    hetscope export TRACE --format parquet -o TABLES
    spark-submit spark_report.py TABLES
"""

import json
import sys

from pyspark.sql import SparkSession

# A recursive call's time is already in its caller's.
FUNCTIONS = """
    select name, module, sum(count) as calls, count_if(outcome = 'unfinished') as unfinished,
           greatest(sum(if(recursive = 0, duration_ns, 0)), sum(self_ns)) as total_ns, sum(self_ns) as self_ns
    from calls group by name, module order by self_ns desc, name, module
"""
MESSAGES = """
    select rank as `from`, to_rank as `to`, count(*) as count, sum(bytes) as bytes
    from messages group by 1, 2 order by 1, 2
"""


def main(folder: str) -> None:
    spark = SparkSession.builder.appName("hetscope").getOrCreate()
    for table in ("calls", "messages"):
        spark.read.parquet(f"{folder}/{table}").createTempView(table)
    queries = {"functions": FUNCTIONS, "messages": MESSAGES}
    print(json.dumps({name: [row.asDict() for row in spark.sql(sql).collect()] for name, sql in queries.items()}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("give the folder that `hetscope export --format parquet` wrote")
    main(sys.argv[1])
