"""Where the water is held: snow in five elevation bands, then soil, then three reservoirs.

Snow follows CemaNeige (Valéry et al. 2014). Soil and the middle reservoir follow either GR4J
(Perrin et al. 2003) or HBV (Bergström 1992). Depths are in mm and times in days.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from minewater.models.stored import Floats

BANDS = 5
DEEPEST_SNOW_MM = 3000.0  # a band that never melts out must not grow for ever


class Range(NamedTuple):
    lowest: float
    highest: float
    on_log_scale: bool = False


# In the order that `advance` unpacks them. A row of parameters goes on with `is_hbv`, the area,
# and the station's mean precipitation.
RANGES = {
    "offset_c": Range(-8, 5),  # the catchment's temperature less the weather station's
    "summer_offset_c": Range(-4, 4),  # valley inversions make that differ by season
    "relief_c": Range(0.3, 9, True),  # from the middle band to the highest
    "orographic": Range(0, 0.8),  # the share more precipitation in the highest band
    "storm_power": Range(0.6, 1.4),  # how far a large gauged storm is catchment-wide
    "summer_catch": Range(-0.5, 0.5),
    "snow_below_c": Range(-2, 4),
    "snow_catch": Range(0.5, 3, True),  # gauges miss wind-blown snow
    "melt_mm_c": Range(0.8, 8, True),
    "melt_by_sun": Range(0, 0.9),
    "melt_by_rain": Range(0, 0.15),
    "fresh_albedo": Range(0, 0.9),
    "inertia": Range(0, 0.95),  # of the snowpack's temperature
    "full_cover_mm": Range(5, 600, True),
    "evaporation_mm_c": Range(0.03, 0.4, True),
    "evaporation_by_sun": Range(0.1, 0.95),
    "sublimation": Range(0, 0.6),
    "soil_mm": Range(20, 1500, True),
    "runoff_power": Range(0.7, 6, True),
    "wilting": Range(0.2, 1),
    "percolation": Range(0.2, 8, True),
    "lag_days": Range(0, 2),
    "quick_share": Range(0.005, 0.6, True),
    "quick_days": Range(1.2, 12, True),
    "middle_mm": Range(15, 900, True),
    "slow_share": Range(0.02, 0.85),
    "slow_days": Range(20, 600, True),
    # Of the precipitation, taken as that mean. A wet year at one gauge is less so over a catchment.
    "steady_share": Range(0, 0.6),
}
PARAMETERS = len(RANGES) + 3
# A state row: the bands' snow, then these.
_PACK_C, _FRESH, _SOIL, _LAG_1, _LAG_2, _QUICK, _MIDDLE, _SLOW = range(BANDS, BANDS + 8)
OUTPUTS = ("flow_m3s", "water_mm", "snow_mm", "soil_share", "base_m3s")


def in_full(parameters: Floats) -> Floats:
    """Models from before `steady_share` have none."""
    if parameters.shape[1:] == (PARAMETERS - 2,):
        return np.insert(parameters, [len(RANGES) - 1, PARAMETERS - 2], 0.0, axis=1)
    return parameters


def first_state(parameters: Floats) -> Floats:
    """Part-full stores, one row a bucket model. Two years of weather make them the site's own."""
    named = dict(zip(RANGES, parameters.T, strict=False))
    state = np.zeros((len(parameters), _SLOW + 1))
    state[:, _SOIL] = named["soil_mm"] / 2
    state[:, _MIDDLE] = named["middle_mm"] / 4
    state[:, _SLOW] = named["slow_days"] * 0.3
    return state


def sunshine(days: np.ndarray, warmest_day: float) -> Floats:
    """From -1 in midwinter to 1 in midsummer, which is four weeks before the warmest day."""
    return np.asarray(np.cos(2 * np.pi * (days - warmest_day + 28) / 365.2425))


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _ramp(x: float) -> float:
    return min(1.0, max(0.0, x))


@njit(cache=True, nogil=True, error_model="numpy")
def advance(parameters: Floats, states: Floats, weather: Floats, sun: Floats) -> Floats:
    """Run each model on its own weather (day, model, (°C, mm)), changing `states` in place."""
    out = np.empty((len(sun), len(parameters), len(OUTPUTS)))
    for model in range(len(parameters)):
        p, state = parameters[model], states[model]
        offset_c, summer_offset_c, relief_c, orographic, storm_power, summer_catch = p[:6]
        snow_below_c, snow_catch, melt_mm_c, melt_by_sun, melt_by_rain = p[6:11]
        fresh_albedo, inertia, full_cover_mm = p[11:14]
        evaporation_mm_c, evaporation_by_sun, sublimation = p[14:17]
        soil_mm, runoff_power, wilting, percolation, lag_days = p[17:22]
        quick_share, quick_days, middle_mm, slow_share, slow_days = p[22:27]
        steady_share, is_hbv, m3s_per_mm, mean_mm = p[27:]
        pack_c, fresh, soil, lag_1, lag_2, quick, middle, slow = state[BANDS:]
        today_share, late_share = max(0.0, 1 - lag_days), max(0.0, lag_days - 1)

        for day in range(len(sun)):
            air_c, precip = weather[day, model, 0], weather[day, model, 1]
            precip += steady_share * (mean_mm - precip)
            if precip > 0:
                precip = 10 * (precip / 10) ** storm_power * (1 + summer_catch * sun[day])
            mean_c = air_c + offset_c + summer_offset_c * (sun[day] - 0.7)

            # Snow melts by degree-days, once the pack is ripe, over the area that it covers.
            pack_c = inertia * pack_c + (1 - inertia) * mean_c
            fresh = 0.85 * fresh + precip * _ramp((snow_below_c + 4 - mean_c) / 4)
            rate = melt_mm_c * (1 + melt_by_sun * sun[day])
            rate *= 1 - fresh_albedo * fresh / (fresh + 10)
            water = snow = cover = 0.0
            for band in range(BANDS):
                height = band / 2 - 1
                band_c, fall = mean_c - relief_c * height, precip * (1 + orographic * height)
                rain = fall * _ramp((band_c - snow_below_c + 2) / 4)
                pack = min(state[band] + (fall - rain) * snow_catch, DEEPEST_SNOW_MM)
                covered = min(1.0, pack / full_cover_mm)
                ripe = _ramp((pack_c - relief_c * height) / 3 + 1)
                warmth_c = (band_c + np.sqrt(band_c * band_c + 2)) / 2  # afternoons are warmer
                melt = (rate + melt_by_rain * rain) * warmth_c * ripe * (0.1 + 0.9 * covered)
                state[band] = max(pack - melt, 0.0)
                water += pack - state[band] + rain
                snow += state[band]
                cover += covered
            water /= BANDS

            # Soil sheds more the wetter it is, and dries by temperature (Oudin et al. 2005).
            demand = evaporation_mm_c * max(air_c + 5, 0.0) * (1 + evaporation_by_sun * sun[day])
            demand *= 1 - cover / BANDS * (1 - sublimation)
            wet = soil / soil_mm
            if is_hbv:
                runoff = max(water * wet**runoff_power, soil + water - soil_mm)
                soil = max(soil + water - runoff - demand * min(1.0, wet / wilting), 0.0)
            else:
                net = max(water - demand, 0.0)
                soaked = min(net * (1 - wet * wet) / (1 + wet * net / soil_mm), soil_mm - soil)
                soil = max(soil + soaked - max(demand - water, 0.0) * wet * (2 - wet), 0.0)
                seep = soil * (soil / soil_mm) ** 4 * percolation / 205
                soil, runoff = soil - seep, net - soaked + seep

            arriving = today_share * runoff + late_share * lag_2
            arriving += (1 - today_share - late_share) * lag_1
            lag_1, lag_2 = runoff, lag_1
            quick += quick_share * arriving
            arriving *= 1 - quick_share
            if is_hbv:
                middle += arriving
                sinking = min(middle, 2 * percolation * slow_share * middle / (middle + 10))
                middle, slow = middle - sinking, slow + sinking
                released = middle * middle / (middle + 3 * middle_mm)
            else:
                middle, slow = middle + (1 - slow_share) * arriving, slow + slow_share * arriving
                released = middle * (1 - 1 / np.sqrt(np.sqrt(1 + (middle / middle_mm) ** 4)))
            flush, base = quick / quick_days, slow / slow_days
            quick, middle, slow = quick - flush, middle - released, slow - base

            row = out[day, model]
            row[0], row[1] = (flush + released + base) * m3s_per_mm, water
            row[2], row[3], row[4] = snow / BANDS, soil / soil_mm, base * m3s_per_mm
        state[BANDS:] = pack_c, fresh, soil, lag_1, lag_2, quick, middle, slow
    return out
