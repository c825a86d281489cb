"""One method for each route of the API. A refusal raises an InsigniaError with the service's own words."""

from insignia.routes.actions import ActionRoutes
from insignia.routes.collections import CollectionRoutes
from insignia.routes.history import HistoryRoutes
from insignia.routes.jobs import JobRoutes
from insignia.routes.learning import LearningRoutes
from insignia.routes.recognition import RecognitionRoutes
from insignia.routes.references import ReferenceRoutes
from insignia.routes.scans import ScanRoutes
from insignia.routes.service import ServiceRoutes


class Routes(
    RecognitionRoutes,
    ReferenceRoutes,
    CollectionRoutes,
    JobRoutes,
    ScanRoutes,
    ServiceRoutes,
    ActionRoutes,
    HistoryRoutes,
    LearningRoutes,
):
    """Each base class has one resource's methods, and knows nothing of the others."""
