// The Chinese of flow outlooks.

export default {
  "Flow forecast": "流量预报",
  "Low": "低值",
  "Middle": "中值",
  "High": "高值",
  "Out of date: no weather since {}.": "已过期：{}之后没有气象数据。",
  "Nine days in ten fall between low and high.": "实际流量有九成的日子介于低值与高值之间。",
  "* No weather forecast: usual weather is assumed.": "* 没有天气预报，按常年天气估算。",
  "Melt season, to {}": "融雪期展望（至{}）",
  "Volume": "水量",
  "Volume, million m³": "水量（百万 m³）",
  "Peak day": "最大日均流量",
  "From today's snow and past years' weather. Eight years in ten fall between low and high.": "依据当前积雪和历年天气估算。有八成的年份介于低值与高值之间。",
};
