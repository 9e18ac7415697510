"""The names that labs, loggers and agencies give to the columns that are no quantity.

A new export is usually a few more words here. Letter case, spaces and punctuation do not count.
The quantities' own names are in `series/registry.py`.
"""

from minewater.core.series.spellings import index

ROLES = index({
    "timestamp": "timestamp, datetime, date and time, sampled date time, sample date time,"
    "collection start, TimeStep, observed date time, sample_dt, Zeitstempel, fecha y hora,"
    "date et heure, 日期时间",
    "date": "date, sample date, sampling date, date sampled, collection date, date collected,"
    "sampled, collected, ActivityStartDate, datum, fecha, 日期, 取样时间, 采样时间,"
    "取样日期, 采样日期, 观测日期, 监测日期",
    "time": "time, sample time, sampling time, time sampled, collection time, 时间, 观测时间,"
    "监测时间, ActivityStartTime/Time, Activity_StartTime, time of day, clock, clock time,"
    "Uhrzeit, Zeit, heure, hora, hh:mm, hh:mm:ss, 时刻",
    "zone": "time zone, tz, UTC offset, time offset, 时区",
    "us_zone": "ActivityStartTime/TimeZoneCode, Activity_StartTimeZone, tz_cd",
    "year": "year, 年",
    "month": "month, 月",
    "day": "day, 日",
    "day_of_year": "day of year, DOY, julian day, JDay",
    "period_days": "period over which rainfall was measured (days), days of accumulation",
    "hour": "hour",
    "minute": "minute",
    "am_pm": "AM/PM",
    "station": "station",
    "forecast": "forecast",
    "issued": "issued",
    "whole_day": "whole day",
    "sample_id": "sample id, sample, sample name, sample no, sample number, SampleCode, lab id,"
    "ALS sample number, sys_sample_code, ActivityIdentifier, 水样编号, 样品编号, 样号",
    "source": "source, water source, 水源类型, 水源",
    "mine": "mine, 矿井名称, 矿井",
    "point": "point",
    "sample_type": "sample type, type, QC type, sample class, ActivityTypeCode, Result_Type,"
    "sample_type_code, result_type_code, 样品类型",
    "matrix": "matrix, Matrix_Type, ActivityMediaName, Activity_Media, sample state,"
    "matrix_code, sample_matrix_code",
    "status": "status, result status, ResultStatusIdentifier",
    "quality": "quality, data quality, quality flag, quality code, OPC quality, flag, QC, QC flag,"
    "数据标记, 数据标识",
    "analyte": "analyte, parameter, parameter name, determinand, constituent, variable, tag,"
    "tag name, CharacteristicName, Result_Characteristic, OriginalChemName, ChemName,"
    "chemical name, analyte grouping/analyte, 检测项目, 项目, 指标",
    "result": "result, value, result value, concentration, ResultMeasureValue, Result_Measure,"
    "result_numeric, 检测结果, 结果, 数值",
    "unit": "unit, units, Result_Unit, result units, ResultMeasure/MeasureUnitCode,"
    "Result_MeasureUnit, 单位",
    "qualifier": "qualifier, prefix, result letter, lab qualifier, ResultDetectionConditionText,"
    "Result_ResultDetectionCondition, MeasureQualifierCode, lab_qualifiers,"
    "validator_qualifiers, interpreted_qualifiers",
    "detected": "detect_flag",
    "reportable": "reportable_result",
    "fraction": "fraction, Total_or_Filtered, ResultSampleFractionText, Result_SampleFraction,"
    "total_or_dissolved, sample fraction",
    "filtered": "filtered y/n",
    "group": "analyte group, parameter group",
    "basis": "MethodSpeciationName, Result_MethodSpeciation",
    "limit": "reporting detection limit, detection limit, limit of reporting, reporting limit,"
    "method detection limit, LOR,"
    "EQL, MDL, LOD, DetectionQuantitationLimitMeasure/MeasureValue, DetectionLimit_MeasureA,"
    "检出限",
    "limit_unit": "limit unit, detection limit unit, detection limit units, EQL_Units, MDL_UNIT,"
    "LOR unit, DetectionQuantitationLimitMeasure/MeasureUnitCode, DetectionLimit_MeasureUnitA",
})  # fmt: skip

# Somebody else's name for the station. Where a table has several, the first here is used.
PLACES = index({
    "place": "station name, station id, station code, station number, MonitoringLocationIdentifier,"
    "Location_Identifier, EMS_ID, monitoring location, location code, location id,"
    "sys_loc_code, Field_ID, client sample id (1st), client sample id (primary), client sample id,"
    "location name, sample point, sampling point, sample location,"
    "location, well, well id, bore, bore id, site id, site name, site no, sample site,"
    "site, 站点, 测点, 监测点, 取样位置, 取样地点, 采样地点, 采样点"
})  # fmt: skip
ROLES |= PLACES
