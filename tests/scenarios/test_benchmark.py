"""The benchmark still runs. How fast anything is, is not asserted."""

import json

from click.testing import CliRunner

from tests.benchmarks.__main__ import main


def test_the_cheapest_row_of_each_table_gives_a_number_for_every_column():
    names = "quiet-day,hashes,scan,dashboard"
    run = CliRunner().invoke(main, ["--quick", "--json", "--only", names])
    assert run.exit_code == 0, run.output
    rows = [row for table in json.loads(run.stdout)["tables"].values() for row in table]
    columns = {row["name"]: len(row["medians"]) for row in rows}
    assert columns == {"quiet-day": 1, "hashes": 4, "scan": 2, "dashboard": 2}
    assert all(figure > 0 for row in rows for figure in row["medians"].values())
