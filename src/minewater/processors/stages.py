"""The order in which a batch is worked on. The rules come last: `alarms/evaluator.py`."""

from minewater.processors.frame import Stage
from minewater.processors.signals.admission import Admission
from minewater.processors.signals.answers import LatestSignals
from minewater.processors.signals.change import Change
from minewater.processors.signals.doubts import Doubts
from minewater.processors.signals.flow import Flow
from minewater.processors.signals.formulas import Formulas, StorageFormulas
from minewater.processors.signals.latest import LatestValues
from minewater.processors.signals.pace import Pace
from minewater.processors.signals.permit import Permit
from minewater.processors.signals.quality import Quality
from minewater.processors.signals.source import Source
from minewater.processors.signals.storage.stage import Storages
from minewater.processors.signals.surge import Surge

STAGES: tuple[type[Stage], ...] = (
    Admission,  # keeps each quantity in one unit, and gives a new one a slot
    Formulas,  # adds their results, as values of their stations
    StorageFormulas,  # the same, for those that read a storage's signals
    LatestValues,  # drops repeats, and finds the values that are late
    Pace,  # learns how far apart each quantity is measured
    Quality,  # flags values: range, spike, rate and stuck
    Doubts,  # says which values may raise an alarm but not clear one
    Change,  # `change` and `change.rare`
    Source,  # `source.*`
    Flow,  # `freshet` and `flow.*`
    Surge,  # `surge`
    Storages,  # `storage.*`
    Permit,  # `limit.*`
    LatestSignals,  # keeps the newest signals, for the page
)
