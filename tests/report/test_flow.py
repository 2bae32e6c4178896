import pandas as pd

from nephrisk.disclosure import Disclosure
from nephrisk.report.flow import account_table, flow_figure, flow_lines, public_flow

FLOW = pd.DataFrame({"step": ["All", "Young", "Dead"], "excluded": [0, 3, 118], "remaining": [1234, 1231, 1113]})


def test_running_totals_are_rounded_so_that_a_hidden_step_stays_hidden():
    assert public_flow(FLOW, Disclosure()).to_numpy().tolist() == [
        ["All", "0", "1235"],
        ["Young", "hidden", "1230"],
        ["Dead", "120", "1115"],
    ]
    figure = flow_figure(FLOW, "", Disclosure())
    for shown in (flow_lines(FLOW, Disclosure()), figure.alt, figure.svg.decode()):
        assert "1,115" in shown
        assert not any(exact in shown for exact in ("1,234", "1,231", "1,113"))


def test_exact_counts_come_with_a_warning():
    lines = flow_lines(FLOW, Disclosure(exact=True)).splitlines()
    assert [line.split()[0] for line in lines] == ["1,234", "3", "118", "1,113", "EXACT"]


def test_the_account_follows_min_count():
    account = pd.DataFrame({"table": "labs", "item": "all", "use": "used", "reason": "", "rows": [901, 9, 12]})
    rows, _ = account_table(account, "", Disclosure(10)).layout()
    assert [row.cells[-1].text for row in rows] == ["900", "hidden", "10"]
