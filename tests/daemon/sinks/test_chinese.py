# ruff: noqa: RUF001 - Chinese has its own punctuation
from typing import get_args

from minewater.core.events import AlarmState, Cause
from minewater.daemon.sinks import build_channels
from minewater.processors.alarms.wording import explain
from minewater.site.built_in import BUILT_IN
from tests.support.post import SITE, step
from tests.support.timeline import ZERO, make_site

SLACK = '[messages]\nlanguage = "zh"\n[[slack]]\nurl = "http://127.0.0.1:9/"\n'


def text(alarm, keys=""):
    (channel,) = build_channels(make_site(SITE + SLACK + keys, "Asia/Shanghai"))
    return channel.wording.text([alarm], 4000)


def test_a_message_is_in_chinese_throughout():
    causes = (
        Cause("flow_m3s", ZERO, 0.9, "above", 0.05),
        Cause("level_m", ZERO, 12.0, "below", -0.5, "rate", -2.0, 600),
        Cause("EC", ZERO, 1800.0, "above", 1.5, "ratio", 2.0, 86400),
        Cause("pH", ZERO, 4.0, "below", 6.0, "count", 3, among=5),
    )
    alarm = step(level="critical", causes=causes, action="撤人", signal="flow_m3s", value=0.9)
    alarm.message = explain(causes, True)
    assert text(alarm).replace("；", "\n").splitlines() == [
        "[紧急] Test / sump: high-inflow 报警",
        "数值: 流量 0.9 m³/s",
        "原因: 流量为 0.9 m³/s，高于限值 0.05",
        "水位为 12 m，10 分钟内变化 -2，低于限值 -0.5",
        "电导率为 1800 µS/cm，是 24 小时基线的 2 倍，高于限值 1.5",
        "pH为 4，最近 5 次读数中有 3 次低于限值 6",
        "措施: 撤人",
        "时间: 2026-06-01 08:00:00+08:00",
    ]
    assert "Why: flow_m3s is 0.9 m³/s, above 0.05; " in text(alarm, 'language = "en"')


def test_every_built_in_rule_and_step_has_its_chinese_and_a_site_s_own_action_stays():
    for rule in BUILT_IN:
        said = text(step(rule=rule.id, action=rule.action))
        assert f" ({rule.id}) 报警" in said and "措施: " in said and rule.action not in said
    for state in get_args(AlarmState):
        assert state not in text(step(state))
    assert "措施: Ring the shaft." in text(step(rule="silent", action="Ring the shaft."))
