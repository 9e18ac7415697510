// The Chinese of permit limits.

export default {
  "Report": "报表",
  "Monthly report": "月报",
  "Permit limits with their samples, flows, storages, analyses, observations and alarm performance.": "包括许可限值及其水样、涌水量、水仓、水质分析、人工观察和报警绩效。",
  "Month": "月份",
  "{}, so far": "{}（截至目前）",
  "Download to read or print": "下载网页版（可打印）",
  "Download the workbook": "下载工作簿",
  "Making the report…": "正在生成报表…",
  "The report was not made.": "报表未能生成。",
};
