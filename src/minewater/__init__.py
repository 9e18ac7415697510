"""Water source, drainage flow and alarms for mine control rooms.

    read(path)                 a file's readings, as a pyarrow.Table
    history(site, station=…)   a site's record, in the same form
    replay(site, *files)       what a site's models and rules make of some readings
    load_source_model(folder)  a model whose `identify` names the source of samples
    load_flow_model(folder)    a model whose `predict` gives the flow from the weather

A mistake in a file or an argument raises UserError, and what is left out gives a LeftOut warning.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from minewater.core.errors import LeftOut, UserError

__all__ = [
    "FlowModel",
    "LeftOut",
    "Replayed",
    "SourceModel",
    "UserError",
    "history",
    "load_flow_model",
    "load_source_model",
    "read",
    "replay",
]

if TYPE_CHECKING:
    from minewater.api.models import FlowModel, SourceModel, load_flow_model, load_source_model
    from minewater.api.readings import Replayed, history, read, replay
else:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `import minewater` and every command start at once."""
        if name not in __all__:
            raise AttributeError(f"module 'minewater' has no attribute {name!r}")
        module = "models" if "model" in name.lower() else "readings"
        return getattr(import_module(f"minewater.api.{module}"), name)


def __dir__() -> list[str]:
    return __all__
