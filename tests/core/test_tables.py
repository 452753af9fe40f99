import pandas as pd

from timbrel.report.tables import write_table


def test_users_text_stays_text_in_every_format(tmp_path):
    frame = pd.DataFrame({"who_": ["=1+1", "a|b <i>", "007", "50% & $x$"], "score": [-0.5, 0.25, None, 1.0]})
    write_table(frame, tmp_path / "table")
    assert (tmp_path / "table.csv").read_text().splitlines()[1:4] == ["'=1+1,-0.5", "a|b <i>,0.25", "007,"]
    assert r"a\|b \<i\>" in (tmp_path / "table.md").read_text()
    assert "| 007 " in (tmp_path / "table.md").read_text()
    assert r"50\% \& \$x\$ & 1.000" in (tmp_path / "table.tex").read_text()
    assert r"who\_" in (tmp_path / "table.tex").read_text()
