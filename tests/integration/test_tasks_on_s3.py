"""An OPTIMIZE and a write whose tasks find the server's bucket by themselves."""

import flightd
from pyarrow.fs import FileSelector
from test_direct_writes import append
from test_tasks import ROWS, Plan, rows_of, sales_table

from benchmarks import seaweed


def test_tasks_rewrite_a_bucket_and_deletes_carry_over(s3, s3_server, name, s3_environment):
    with flightd.connect(s3_server.url) as db:
        table = sales_table(s3_server, db, "sales")
        append(db, "sales", ROWS[:0], ROWS[:100])
        assert table.delete("order_id < 50").rows == 100
        plan = Plan(db, table).run()
        table.delete("customer_id < 5000")
        before = rows_of(table)
        outcome = plan.commit()
        assert rows_of(table) == before and outcome.files_added > plan.tasks == 3
        stored = s3.files.get_file_info(FileSelector(f"{seaweed.BUCKET}/{name}/tables", recursive=True))
        data = [file for file in stored if file.extension == "parquet" and "_delta_log" not in file.path]
        assert len(data) == outcome.files_removed + outcome.files_added
