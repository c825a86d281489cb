"""All that differs between recognising instances, categories and sounds, behind one protocol."""

from worker.features.base import Scheme
from worker.strategies.base import Strategy
from worker.strategies.categories import Categories
from worker.strategies.instances import Instances


def of(scheme: Scheme) -> Strategy:
    """The only place that asks for a scheme's purpose."""
    if scheme.purpose == "sounds":
        from worker.strategies.sounds.strategy import Sounds  # needs an extra

        return Sounds(scheme)
    return {"instances": Instances, "kinds": Categories}[scheme.purpose](scheme)
