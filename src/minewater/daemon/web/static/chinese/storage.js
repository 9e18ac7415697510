// The Chinese of the storages' tanks and fans.

export default {
  "{} h {} min": "{} 小时 {} 分",
  "Full in": "距溢流",
  "not known": "未知",
  "not filling": "水位未上升",
  "full now": "已满",
  "{}, if nothing changes": "{}（按当前状况）",
  "Spill in 7 days": "7 天内溢流概率",
  "Draw down": "需预降",
  "{} full": "已蓄 {}",
  "Storage": "蓄水",
  "With all pumps": "全部水泵开启时",
  "Holds": "蓄水量",
  "{} of {} m³": "{} / {} m³",
  "Inflow": "入流量",
  "Pumping": "泵排量",
  "inferred": "推算",
  "Level": "水位",
  "Spills at {} {}": "溢流水位 {} {}",
  "Level over the 7 days from {}": "自 {} 起 7 天的水位",
  "median, with 50% and 90% of the forecasts": "中位数，及 50% 和 90% 预报区间",
};
