"""From a sample's concentrations to the factors that tell waters apart."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, combinations
from math import nan
from operator import itemgetter

import numpy as np

from minewater.core.quantities import Value, as_number
from minewater.core.series.kinds import CACO3_MG_PER_MEQ
from minewater.core.series.registry import QUANTITIES
from minewater.models.stored import Floats

CATIONS = ("Na+K", "Ca", "Mg")
ANIONS = ("Cl", "SO4", "HCO3", "CO3")
MG_PER_MEQ = {ion: QUANTITIES[ion].mg_per_meq for ion in (*CATIONS, *ANIONS)}
MAJOR_IONS = (*CATIONS, *ANIONS[:3])
MIN_IONS = 3  # fewer major ions than this say too little to train on
ANALYTES = (*CATIONS, *ANIONS, "Na", "K", "pH", "TDS", "EC", "hardness")
SHARES = tuple(f"{ion}%" for ion in MG_PER_MEQ)
PAPER_FACTORS = (*MG_PER_MEQ, "K", "pH", "TDS", "EC", "hardness", "temporary_hardness", *SHARES)
LOGS = tuple(f"log {name}" for name in (*MG_PER_MEQ, "K", "TDS", "hardness"))
LOG_RATIOS = tuple(f"log {one}/{other}" for one, other in combinations(MAJOR_IONS, 2))
FACTORS = (*PAPER_FACTORS, *LOGS, *LOG_RATIOS, "salinity", "charge_balance")
_COLUMN = {name: index for index, name in enumerate(FACTORS)}
_NONE_MEASURED: dict[str, Value] = dict.fromkeys(ANALYTES, nan)
_each_analyte = itemgetter(*ANALYTES)

TDS_PER_EC = 0.65  # mg/L for each µS/cm, in fresh water


def major_ions(analytes: Collection[str]) -> set[str]:
    """The major ions among some analytes. Sodium stands for Na+K, being most of it."""
    return {ion for ion in MAJOR_IONS if ion in analytes or (ion == "Na+K" and "Na" in analytes)}


def columns(names: Iterable[str]) -> list[int]:
    """Where factors stand in a whole factor table."""
    return [_COLUMN[name] for name in names]


def factor_table(samples: Sequence[Mapping[str, Value]], names: Sequence[str] = FACTORS) -> Floats:
    """One row a sample and one column a factor, NaN where it cannot be known."""
    cells = list(
        chain.from_iterable(_each_analyte({**_NONE_MEASURED, **sample}) for sample in samples)
    )
    try:
        table = np.fromiter(cells, float, len(cells))
    except ValueError:  # a bound, such as "<0.5"
        table = np.array([as_number(cell) for cell in cells])
    return factors_of(table.reshape(-1, len(ANALYTES)), names)


def factors_of(analytes: Floats, names: Sequence[str] = FACTORS) -> Floats:
    """The same, from one column for each of ANALYTES.

    meq/L = mg/L ÷ equivalent weight; ION% is its share of the cations or of the anions.
    Hardness, in mg/L as CaCO3, is Ca + Mg; the part that HCO3 + CO3 balances is temporary.
    The charge balance is (cations - anions) ÷ (cations + anions), in percent.
    Salinity is EC in µS/cm: measured, or else estimated from the ions or from TDS.
    """
    factors = dict(zip(ANALYTES, np.ascontiguousarray(analytes.T), strict=True))
    alkalis = factors["Na"] + np.fmax(factors["K"], 0)
    factors["Na+K"] = np.where(np.isnan(factors["Na+K"]), alkalis, factors["Na+K"])
    # Below pH 8.3 there is no carbonate, so labs that report HCO3 often leave it out.
    factors["CO3"] = np.where(np.isnan(factors["CO3"]), 0 * factors["HCO3"], factors["CO3"])

    meq = {ion: factors[ion] / weight for ion, weight in MG_PER_MEQ.items()}
    cations, anions = (np.maximum(sum(meq[i] for i in ions), 1e-9) for ions in (CATIONS, ANIONS))
    for group, total in ((CATIONS, cations), (ANIONS, anions)):
        factors |= {f"{ion}%": 100 * meq[ion] / total for ion in group}
    hardness = CACO3_MG_PER_MEQ * (meq["Ca"] + meq["Mg"])
    factors["hardness"] = np.where(np.isnan(hardness), factors["hardness"], hardness)
    alkalinity = CACO3_MG_PER_MEQ * (meq["HCO3"] + meq["CO3"])
    factors["temporary_hardness"] = np.minimum(factors["hardness"], alkalinity)
    factors["charge_balance"] = 100 * (cations - anions) / (cations + anions)

    # About 100 µS/cm for each meq/L, and less as ions crowd each other.
    from_ions = 110 * ((cations + anions) / 2) ** 0.94
    estimate = np.where(np.isnan(from_ions), factors["TDS"] / TDS_PER_EC, from_ions)
    factors["salinity"] = np.where(np.isnan(factors["EC"]), estimate, factors["EC"])

    factors |= {name: np.log1p(factors[name.removeprefix("log ")]) for name in LOGS}
    for name, (one, other) in zip(LOG_RATIOS, combinations(MAJOR_IONS, 2), strict=True):
        factors[name] = factors[f"log {one}"] - factors[f"log {other}"]
    return np.array([factors[name] for name in names]).T
