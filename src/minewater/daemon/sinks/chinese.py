"""The Chinese of messages. A site's own words stay as it wrote them."""

# ruff: noqa: RUF001 - Chinese has its own punctuation

from typing import NamedTuple

from minewater.core.events import Alarm, Cause, Doubt
from minewater.core.series.registry import label_of
from minewater.core.times import format_duration
from minewater.daemon.sinks.coverage import TEST_RULE
from minewater.site.built_in import BUILT_IN, DISK_RULE

WORDS = {
    "ADVISORY": "提示",
    "WARNING": "警告",
    "CRITICAL": "紧急",
    "TEST": "测试",
    "raised": "报警",
    "cleared": "已解除",
    "returned": "已恢复，等待复位",
    "recurred": "再次报警",
    "worsened": "级别升高",
    "escalated": "无人确认，已上报",
    "acknowledged": "已确认",
    "shelved": "已搁置",
    "unshelved": "搁置结束，仍在报警",
    "Value": "数值",
    "Why": "原因",
    "Action": "措施",
    "Role": "责任岗位",
    "By": "操作人",
    "Note": "备注",
    "Until": "截止",
    "Time": "时间",
    "{} alarm updates, {} critical": "{} 条报警动态，其中紧急 {} 条",
    "… (cut short)": "…（已截短）",
}

_DOUBTS: dict[Doubt | None, str] = {
    "failed": "传感器可能有故障",
    "late": "该读数迟到：可能是补传，也可能是时钟有误",
    "undated": "该读数是消息服务器保留的，时间不明",
    "fast-clock": "时间戳在未来，发送端时钟有误",
    "slow-clock": "新读数的时间戳在过去：时钟有误，或数据被更正",
    "no-forecast": "缺少气象数据或预报，按常年天气估算",
    "usual-weather": "按常年天气估算",
}
_TIME_UNITS = {"d": "天", "h": "小时", "m": "分钟", "s": "秒"}


class Gloss(NamedTuple):
    name: str
    meaning: str
    action: str


RULES = {
    "silent": Gloss("数据中断", "未按时收到读数", "检查传感器及其供电和通信，并到测点查看。"),
    "sensor-fault": Gloss(
        "传感器故障",
        "规则或模型所需的读数不可用",
        "相关规则无法判断。到测点查看，并检查传感器或联系化验室。",
    ),
    "change": Gloss("读数异动", "读数偏离了该测点平时的规律", "查看趋势曲线。"),
    "surge": Gloss(
        "涌水量突增",
        "流量的涨幅超出了该测点平时的范围",
        "查明来水，并检查水泵；确认安全后再认定为正常。",
    ),
    "overflow": Gloss(
        "即将溢流", "水仓或水池即将溢流", "启动全部水泵并确认其运行；通知下方人员，并查明来水。"
    ),
    "draw-down": Gloss(
        "需预降水位", "水池七天内可能溢流", "在许可范围内按时处理或排放相应水量，或将来水分流。"
    ),
    "freshet": Gloss("春汛", "融雪期已经开始", "检查排水沟、水池和水泵，做好融雪期准备。"),
    "weather-gap": Gloss(
        "气象数据缺失", "缺少气象数据，流量报警不可靠", "修复气象数据源，并补传缺失日期的数据。"
    ),
    "unexplained-flow": Gloss("水量异常", "水量超出了天气所能解释的范围", "排查渗漏或新的涌水点。"),
    "intrusion": Gloss(
        "异源水混入", "有其他水源正在混入", "取样化验并查看涌水点；确认安全后再认定为正常。"
    ),
    "unknown-water": Gloss(
        "水源不明", "水质与所有已知水源都不相符", "重新取样，并请水文地质人员判别水源。"
    ),
    "limit": Gloss("排放超标", "超出了许可限值", "核实结果，减少排放，并按许可要求上报。"),
    "limit-near": Gloss("接近限值", "照此下去将超出许可限值", "加强处理或减少排放，并加测水样。"),
    "limit-unjudged": Gloss(
        "无法判定", "无法判定是否达标", "请化验室提供可以判定的结果，或重新取样。"
    ),
    "sample-due": Gloss("应取水样", "许可要求的水样已到期", "取样，或向化验室索取结果。"),
    "sample-missed": Gloss("漏取水样", "许可要求的水样已漏取", "立即取样，并在报告中说明。"),
    "rejected": Gloss(
        "读数被拒收", "读数连续被拒收", "用 minewater journal 查看原因，并修复数据源。"
    ),
    "feed": Gloss(
        "数据源故障", "有数据源中断，或有文件无法读取", "修复数据源，或更正、移走被拒收的文件。"
    ),
    "no-signal": Gloss(
        "规则无数据", "规则所需的信号一直没有收到", "核对规则中的信号名称及相应的数据源。"
    ),
    "undelivered": Gloss("发送失败", "有通道发不出消息", "检查接收端和网络，其间由人工转达报警。"),
    "disk-filling": Gloss("磁盘将满", "磁盘空间即将用尽", "清理或扩充磁盘，或设置 keep_days。"),
    "backlog": Gloss("数据积压", "InfluxDB 积压过久，最早的数据正被丢弃", "恢复 InfluxDB。"),
    "stalled": Gloss("监测停顿", "测点目前未被监测", "恢复 Kafka 或工作进程，其间安排人工巡查。"),
    "site-file": Gloss(
        "配置有误", "配置文件未被采用，仍按旧配置运行", "更正配置文件，然后重新加载。"
    ),
    "damaged": Gloss(
        "状态损坏", "状态数据库已损坏，报警可能丢失", "巡查各测点，检查磁盘，然后复位此报警。"
    ),
    "lost": Gloss("读数丢失", "有读数已丢失", "重新发送这些读数，并延长保留时间。"),
    "mismatch": Gloss(
        "配置不一致",
        "工作进程与控制台的配置不同",
        "为各工作进程换上控制台的配置文件和模型，然后重启。",
    ),
    "observation": Gloss("人工观察", "现场人员报告了异常", "到现场核实，并按应急预案处置。"),
    "maintenance": Gloss("检修中", "该测点正在检修", "检修期间安排人工巡查，完工后结束检修状态。"),
    DISK_RULE: Gloss(
        "磁盘无法写入",
        "状态目录无法写入，读数被拒收，监测已停止",
        "清理磁盘空间，其间安排人工巡查。",
    ),
    TEST_RULE: Gloss("测试消息", "这是一条测试消息，并非真实报警", "无需处理。"),
}
_DEFAULT_ACTIONS = {rule.id: rule.action for rule in BUILT_IN}


def rule_name(rule_id: str) -> str:
    return f"{RULES[rule_id].name} ({rule_id})" if rule_id in RULES else rule_id


def action(alarm: Alarm) -> str:
    is_default = alarm.action == _DEFAULT_ACTIONS.get(alarm.rule, alarm.action)
    return RULES[alarm.rule].action if alarm.rule in RULES and is_default else alarm.action


def why(alarm: Alarm) -> str:
    """The engine's English is kept wherever it alone has the particulars."""
    doubts = "；".join(dict.fromkeys(_DOUBTS[c.doubt] for c in alarm.causes if c.doubt in _DOUBTS))
    if alarm.state in ("cleared", "returned"):
        return alarm.message if alarm.value is None else doubts
    if alarm.rule in RULES:
        return f"{RULES[alarm.rule].meaning}（{alarm.message}）"
    return "；".join(map(_cause, alarm.causes)) + f"（{doubts}）" * bool(doubts) or alarm.message


def _cause(cause: Cause) -> str:
    name, unit = label_of(cause.signal, "zh"), f" {cause.display.unit}".rstrip()
    now = f"{name} 为 {cause.shown}{unit}"
    past = f"{'高于' if cause.side == 'above' else '低于'}限值 {cause.shown_limit:g}"
    duration = format_duration(cause.span_s or 0)
    span, figure = f"{duration[:-1]} {_TIME_UNITS[duration[-1]]}", cause.shown_figure
    match cause.kind:
        case "rate":
            return f"{now}，{span}内变化 {figure:+.4g}{unit}，{past}{unit}"
        case "ratio":
            return f"{now}，是 {span}基线的 {figure:.3g} 倍，{past} 倍"
        case "count":
            return f"{now}，最近 {cause.among} 次读数中有 {figure:g} 次{past}{unit}"
    return f"{now}，{past}{unit}"
