from ebbtrace.reports.report import report_size


def test_bench_reports_measures_each_task_at_its_real_size(run):
    tasks = run("bench", "reports", "--count", 1, "--json")
    assert {"gradient", "items", "judge"} <= set(tasks)
    assert tasks["items"]["numbers"] == 2 * 1000
    assert all(costs["bytes"] == report_size(costs["bits"]) < 200_000 for costs in tasks.values())
    assert "Give fewer" in run("bench", "reports", "--items", 40_000, status=2).err
