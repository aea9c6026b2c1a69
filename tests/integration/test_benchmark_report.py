"""What the benchmark keeps of a run that is cut short."""
import json

from bench.report import Report


def test_a_row_is_saved_before_its_table_is_whole(tmp_path):
    path = tmp_path / "benchmark.json"
    report = Report(path, {})
    rows = report.rows()
    rows.append({"load": "decode"})
    assert json.loads(path.read_text())[-1] == {"row": {"load": "decode"}}

    rows.append({"load": "llama"})
    report.table("Both", rows)
    assert json.loads(path.read_text())[-1]["rows"] == [{"load": "decode"}, {"load": "llama"}]
