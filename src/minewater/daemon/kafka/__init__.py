"""The Kafka runtime. docs/kafka.md says why it loses and doubles nothing."""

from importlib.util import find_spec

from minewater.core.errors import UserError

if not all(map(find_spec, ("faust", "kafka", "aiokafka"))):
    raise UserError('[kafka] needs more packages: in the checkout, run pip install ".[kafka]"')
