"""What labs measure in mine water."""

from math import inf

from minewater.core.series.kinds import (
    AS_CACO3,
    CACO3_MG_PER_MEQ,
    CONCENTRATION,
    Fraction,
    Quantity,
)

NITROGEN, PHOSPHORUS, SULFUR = 14.007, 30.974, 32.06  # atomic weights


def _ion(mg_per_meq: float, charge: int, most: float = inf, **bases: float) -> Quantity:
    return CONCENTRATION._replace(
        plausible=(0, most),
        mg_per_meq=mg_per_meq,
        mg_per_mmol=charge * mg_per_meq,
        bases={"caco3": mg_per_meq / CACO3_MG_PER_MEQ, **bases},
    )


def _nitrogen(words_needing_basis: str = "", **molar_masses: float) -> Quantity:
    bases = {"n": 1.0} | {name: NITROGEN / mass for name, mass in molar_masses.items()}
    return CONCENTRATION._replace(
        unit="mg/L as N",
        words_needing_basis=words_needing_basis,
        bases=bases,
        mg_per_meq=NITROGEN,
        mg_per_mmol=NITROGEN,
    )


MAJOR_IONS = {
    "Na": _ion(22.990, 1, 150_000).named("", "钠", "sodium, 钠离子"),
    "K": _ion(39.098, 1, 50_000).named("", "钾", "potassium, 钾离子"),
    # It is reported as sodium.
    "Na+K": _ion(22.990, 1, 150_000, na=1).named(
        "", "钾钠", "K+Na, sodium+potassium, sodium plus potassium, sodium and potassium, 钠钾"
    ),
    "Ca": _ion(20.039, 2, 50_000).named("", "钙", "calcium, 钙离子"),
    "Mg": _ion(12.153, 2, 50_000).named("", "镁", "magnesium, 镁离子"),
    "Cl": _ion(35.453, 1, 250_000).named("", "氯化物", "chloride, 氯离子"),
    "SO4": _ion(48.031, 2, 50_000, s=96.06 / SULFUR).named(
        "SO₄", "硫酸盐", "sulfate, sulphate, 硫酸根, 硫酸根离子"
    ),
    "HCO3": _ion(61.017, 1, 10_000).named(
        "HCO₃",
        "重碳酸盐",
        "bicarbonate, hydrogen carbonate, bicarbonate alkalinity, alkalinity bicarbonate,"
        "重碳酸根, 碳酸氢根, 碳酸氢盐, 碳酸氢根离子",
    ),
    "CO3": _ion(30.004, 2).named(
        "CO₃", "碳酸盐", "carbonate, carbonate alkalinity, alkalinity carbonate, 碳酸根, 碳酸根离子"
    ),
}

OTHERS = {
    "TDS": CONCENTRATION._replace(plausible=(1, 400_000)).named(
        "",
        "溶解性总固体",
        "total dissolved solids, dissolved solids, solids total dissolved, residue filterable,"
        "solids total dissolved TDS, 矿化度, 总矿化度",
    ),
    "TSS": CONCENTRATION.named(
        "",
        "悬浮物",
        "total suspended solids, suspended solids, solids total suspended, suspended solids SS,"
        "residue non-filterable, residue nonfilterable, non-filterable residue, 总悬浮物, 悬浮固体,"
        "总悬浮固体",
        "SS",
    ),
    "hardness": AS_CACO3._replace(mg_per_mmol=2 * CACO3_MG_PER_MEQ).named(
        "Hardness", "硬度", "hardness Ca Mg, 总硬度"
    ),
    "alkalinity": AS_CACO3._replace(
        mg_per_mmol=CACO3_MG_PER_MEQ, bases={"caco3": 1.0, "hco3": CACO3_MG_PER_MEQ / 61.017}
    ).named("Alkalinity", "碱度", "alk, alkalinity total 4.5, 总碱度"),
    # Water with more alkalinity than acid has a net acidity below zero.
    "acidity": AS_CACO3._replace(possible=(-1e5, 2e6), mg_per_mmol=CACO3_MG_PER_MEQ).named(
        "Acidity", "酸度", "hot acidity, acidity hot, 总酸度"
    ),
    "F": _ion(18.998, 1).named("Fluoride", "氟化物", "fluoride, 氟离子, 氟"),
    "Br": _ion(79.904, 1).named("Bromide", "溴化物", "bromide, 溴离子, 溴"),
    "NO3_N": _nitrogen(
        "nitrate, NO3, nitrogen nitrate, 硝酸盐, 硝酸根, 硝酸根离子", no3=62.004
    ).named("Nitrate as N", "硝酸盐氮", "nitrate N, nitrate nitrogen, N-NO3, 硝态氮, 硝氮"),
    "NO2_N": _nitrogen("nitrite, NO2, nitrogen nitrite, 亚硝酸盐, 亚硝酸根", no2=46.005).named(
        "Nitrite as N", "亚硝酸盐氮", "nitrite N, nitrite nitrogen, N-NO2, 亚硝态氮, 亚硝氮"
    ),
    "NOx_N": _nitrogen(
        "nitrate+nitrite, nitrite+nitrate, nitrate and nitrite, nitrate plus nitrite, NO3+NO2,"
        "NO2+NO3, inorganic nitrogen nitrate and nitrite",
        no3=62.004,
    ).named(
        "Nitrate and nitrite as N",
        "硝酸盐氮与亚硝酸盐氮",
        "nitrate+nitrite N, nitrite+nitrate N, NO3+NO2-N, NO2+NO3-N, oxidised nitrogen,"
        "oxidized nitrogen",
    ),
    "NH3_N": _nitrogen(
        "ammonia, ammonium, NH3, NH4, ammonia and ammonium, nitrogen ammonia, 铵, 铵根, 铵离子",
        nh3=17.031,
        nh4=18.039,
    ).named(
        "Ammonia as N",
        "氨氮",
        "ammonia N, ammonium N, ammonia nitrogen, ammonium nitrogen, ammoniacal nitrogen, NH4-N,"
        "N-NH3, N-NH4, 铵态氮",
    ),
    "TKN": _nitrogen().named("Kjeldahl nitrogen", "凯氏氮", "kjeldahl nitrogen, nitrogen kjeldahl"),
    "PO4_P": CONCENTRATION._replace(
        unit="mg/L as P",
        words_needing_basis="orthophosphate, phosphate, PO4, 磷酸盐",
        bases={"p": 1.0, "po4": PHOSPHORUS / 94.971},
        mg_per_mmol=PHOSPHORUS,
    ).named("Phosphate as P", "磷酸盐磷", "orthophosphate P, phosphate P, reactive phosphorus"),
    "SiO2": CONCENTRATION._replace(bases={"si": 60.084 / 28.085}, mg_per_mmol=60.084).named(
        "Silica", "二氧化硅", "silica, reactive silica"
    ),
    "sulfide": CONCENTRATION._replace(bases={"s": 1.0}).named("Sulfide", "硫化物", "sulphide"),
    "TOC": CONCENTRATION._replace(bases={"c": 1.0}).named(
        "", "总有机碳", "total organic carbon, carbon total organic"
    ),
    "DOC": CONCENTRATION._replace(bases={"c": 1.0}).named(
        "", "溶解性有机碳", "dissolved organic carbon, carbon dissolved organic"
    ),
    "COD": CONCENTRATION.named("", "化学需氧量", "chemical oxygen demand, CODCr"),
}

# Labs report these in µg/L as often as in mg/L. Each is a symbol, its names, and its atomic weight.
_ELEMENTS = """
Ag silver 银 107.87 | Al aluminium,aluminum 铝 26.982 | As arsenic 砷 74.922 | Au gold 金 196.97
B boron 硼 10.81 | Ba barium 钡 137.33 | Be beryllium 铍 9.0122 | Bi bismuth 铋 208.98
Cd cadmium 镉 112.41 | Co cobalt 钴 58.933 | Cr chromium 铬 51.996 | Cs caesium,cesium 铯 132.91
Cu copper 铜 63.546 | Fe iron 铁 55.845 | Hg mercury 汞 200.59 | Li lithium 锂 6.94
Mn manganese 锰 54.938 | Mo molybdenum 钼 95.95 | Ni nickel 镍 58.693 | P phosphorus 磷 30.974
Pb lead 铅 207.2 | Rb rubidium 铷 85.468 | Sb antimony 锑 121.76 | Se selenium 硒 78.971
Si silicon 硅 28.085 | Sn tin 锡 118.71 | Sr strontium 锶 87.62 | Te tellurium 碲 127.60
Th thorium 钍 232.04 | Ti titanium 钛 47.867 | Tl thallium 铊 204.38 | U uranium 铀 238.03
V vanadium 钒 50.942 | W tungsten 钨 183.84 | Zn zinc 锌 65.38 | Zr zirconium 锆 91.224
N nitrogen 氮 14.007 | CN cyanide,cyanides 氰化物 26.017
"""
# More than this of one of them is nearly always µg/L that was taken for mg/L.
_SCARCE_MG_L = dict.fromkeys(("Ag", "Au", "Be", "Hg", "Se", "Te", "Tl"), 20.0)
_CHINESE_FRACTIONS: dict[Fraction, tuple[str, ...]] = {
    "": ("",),
    "total": ("总",),
    "dissolved": ("溶解态", "溶解性", "可溶性", "溶解"),
}


def _with_fractions(symbol: str, words: str, chinese: str, weight: str) -> dict[str, Quantity]:
    kind = CONCENTRATION._replace(
        plausible=(0, _SCARCE_MG_L.get(symbol, inf)), mg_per_mmol=float(weight), substance=symbol
    )
    english, found = words.partition(",")[0], {}
    for fraction, prefixes in _CHINESE_FRACTIONS.items():
        own = ", ".join(prefix + chinese for prefix in prefixes) + f", {words}" * (not fraction)
        label = f"{fraction} {english}".strip().capitalize()
        name = f"{symbol}_{fraction}".rstrip("_")
        found[name] = kind._replace(fraction=fraction).named(label, prefixes[0] + chinese, own)
    return found


TRACE = {
    name: quantity
    for element in _ELEMENTS.replace("\n", "|").split("|")
    if element.strip()
    for name, quantity in _with_fractions(*element.split()).items()
} | {
    "Cr6": CONCENTRATION._replace(bases={"cr": 1.0}).named(
        "Hexavalent chromium",
        "六价铬",
        "hexavalent chromium, chromium hexavalent, chromium VI, Cr VI, 铬六价",
    ),
    "Fe2": CONCENTRATION._replace(bases={"fe": 1.0}).named(
        "Ferrous iron", "亚铁", "ferrous iron, iron ferrous, Fe II, iron II, 二价铁"
    ),
    "Fe3": CONCENTRATION._replace(bases={"fe": 1.0}).named(
        "Ferric iron", "三价铁", "ferric iron, iron ferric, Fe III, iron III"
    ),
    "CN_wad": CONCENTRATION._replace(bases={"cn": 1.0}).named(
        "WAD cyanide",
        "弱酸可解离氰化物",
        "WAD cyanide, cyanide WAD, WAD CN, weak acid dissociable cyanide,"
        "cyanide weak acid dissociable, cyanide weak acid diss",
    ),
    "CN_free": CONCENTRATION._replace(bases={"cn": 1.0}).named(
        "Free cyanide", "游离氰化物", "free cyanide, cyanide free, free CN"
    ),
}

_DELTA = Quantity("‰", (-1000, 1000))
ISOTOPES = {
    "d18O": _DELTA.named("δ¹⁸O", "δ¹⁸O", "δ18O, delta 18O, delta O-18, oxygen-18, O18, 氧18"),
    "d2H": _DELTA.named("δ²H", "δ²H", "δ2H, δD, delta 2H, delta D, deuterium, 氘"),
    "d34S": _DELTA.named("δ³⁴S", "δ³⁴S", "δ34S, delta 34S, sulfur-34, sulphur-34"),
    "d13C": _DELTA.named("δ¹³C", "δ¹³C", "δ13C, delta 13C, carbon-13"),
}
