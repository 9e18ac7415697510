"""Every standard quantity: its unit, its ranges, its labels and the names that it goes by.

Readers, rules, quality checks, messages and the page all ask here. A new spelling is one more word.
Letter case, spaces and punctuation in a word do not count.
"""

from minewater.core.series import substances
from minewater.core.series.kinds import CONCENTRATION, LARGEST, UNKNOWN, Quantity

_AIR = Quantity("°C", (-95, 70), (-60, 55), weather=True)
_FALL = Quantity("mm", (0, 2000), weather=True, showery=True)
_SNOW = Quantity("cm", (0, 3000), weather=True, showery=True)

_SENSED = {
    # Acid mine drainage can go below zero.
    "pH": Quantity("pH", (-4, 14.5), (1, 13)).named("", "pH", "pH值, 酸碱度"),
    "EC": Quantity("µS/cm", (0, LARGEST), (5, 200_000)).named(
        "",
        "电导率",
        needing_unit="conductivity, electrical conductivity, specific conductance, conductance,"
        "specific conductivity, cond, spcond, spc, 电导率",
    ),
    "water_temp_c": Quantity("°C", (-50, 400), (-2, 80)).named(
        "Water temperature",
        "水温",
        needing_unit="water temp, water temperature, temperature water, temp water, wtemp, waterT",
    ),
    "turbidity_ntu": Quantity("NTU", plausible=(-1, 4000)).named(
        "Turbidity", "浊度", "turbidity, turb, 浑浊度"
    ),
    # A probe in water with no oxygen may read a little below zero.
    "DO": CONCENTRATION._replace(possible=(-5, 100), plausible=(-0.5, 30)).named(
        "Dissolved oxygen",
        "溶解氧",
        needing_unit="dissolved oxygen, oxygen dissolved, ODO, RDO concentration, DO conc",
    ),
    "DO_percent": Quantity("%", (-50, 1000), (-5, 300)).named(
        "Oxygen saturation",
        "溶解氧饱和度",
        "dissolved oxygen saturation, oxygen saturation, DO saturation, DO sat, ODO sat,"
        "RDO saturation",
    ),
    # ORP is against the probe's own electrode, and Eh against hydrogen: some 200 mV apart.
    "ORP_mv": Quantity("mV", (-5000, 5000), (-1000, 1500)).named(
        "ORP",
        "氧化还原电位",
        "ORP, redox, redox potential, oxidation reduction potential",
    ),
    "Eh_mv": Quantity("mV", (-5000, 5000), (-1000, 1500)).named("Eh", "Eh", "Eh"),
    "level_m": Quantity("m").named(
        "Level",
        "水位",
        needing_unit="level, water level, stage, gage height, gauge height, water elevation, 水位",
    ),
    "flow_m3s": Quantity("m³/s").named(
        "Flow",
        "流量",
        needing_unit="flow, flow rate, discharge, inflow, streamflow, stream flow instantaneous, Q,"
        "流量, 涌水量, 排水量",
    ),
    "pumped_m3s": Quantity("m³/s").named(
        "Pumping",
        "泵排量",
        needing_unit="pumped, pumping, pumping rate, pump rate, pump flow, pumped flow, 泵排量,"
        "抽水量",
    ),
    # A bare "pressure" may be the air's, or the air's and the water's together.
    "pressure_kpa": Quantity("kPa", (-200, 1e6)).named(
        "Water pressure",
        "水压",
        needing_unit="water pressure, pore pressure, pore water pressure, piezometric pressure,"
        "水压, 孔隙水压力",
    ),
}

_WEATHER = {
    "air_temp_c": _AIR.named(
        "Air temperature",
        "气温",
        needing_unit="air temp, air temperature, temperature air, airT, airTC, Tair,temperature 2m",
    ),
    "temp_mean_c": _AIR.named(
        "Mean temperature",
        "平均气温",
        "日平均气温",
        "mean temp, mean temperature, temp mean, temperature mean, avg temp, tmean, tavg,"
        "average temperature, mean air temperature, temperature 2m mean",
    ),
    "temp_min_c": _AIR.named(
        "Lowest temperature",
        "最低气温",
        "日最低气温",
        "min temp, min temperature, minimum temperature, temp min, temperature min, tmin,"
        "min air temperature, temperature 2m min, lowest temperature",
    ),
    "temp_max_c": _AIR.named(
        "Highest temperature",
        "最高气温",
        "日最高气温",
        "max temp, max temperature, maximum temperature, temp max, temperature max, tmax,"
        "max air temperature, temperature 2m max, highest temperature",
    ),
    "precip_mm": _FALL.named(
        "Precipitation", "降水量", needing_unit="precip, precipitation, prcp, 降水"
    ),
    "rain_mm": _FALL.named("Rain", "降雨量", needing_unit="rain, rainfall, 降雨量, 雨量"),
    "snow_cm": _SNOW.named("Snowfall", "降雪量", needing_unit="snow, snowfall, 降雪量"),
    "snow_on_ground_cm": _SNOW.named(
        "Snow on the ground",
        "积雪深度",
        needing_unit="snow on ground, snow on the ground, snow on grnd, snow depth, snwd, 积雪深度",
    ),
}

QUANTITIES = (
    substances.MAJOR_IONS
    | substances.OTHERS
    | _SENSED
    | _WEATHER
    | substances.TRACE
    | substances.ISOTOPES
)
TRACE = frozenset(substances.TRACE)

_FLOW_SIGNALS = ("flow.forecast.", "flow.predicted", "flow.low", "flow.high", "flow.unexplained")


def quantity_of(name: str) -> Quantity:
    return QUANTITIES.get(name, UNKNOWN)


def measured_as(name: str) -> str:
    """The quantity whose unit a name has: flow for `flow.high` or `total_m3s`, Se for Se_total."""
    is_flow = name.startswith(_FLOW_SIGNALS) or (name.endswith("_m3s") and name not in QUANTITIES)
    return "flow_m3s" if is_flow else quantity_of(name).substance or name


def unit_of(name: str) -> str:
    return "" if name == "pH" else quantity_of(measured_as(name)).unit


def label_of(name: str, language: str = "en") -> str:
    quantity = quantity_of(name)
    return (quantity.chinese if language == "zh" else quantity.english) or name


def fractions_of(name: str) -> tuple[str, ...]:
    """A substance's series, the one that holds most first. For any other name, only itself."""
    substance = quantity_of(name).substance
    return (f"{substance}_total", substance, f"{substance}_dissolved") if substance else (name,)
