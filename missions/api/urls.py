from missioncontrol.rest.resources import routes
from missions.api import recovery
from missions.api.artifacts import Artifacts
from missions.api.missions import Missions
from missions.api.projects import Projects
from missions.api.tasks import Tasks

urlpatterns = routes({"projects": Projects, "tasks": Tasks, "missions": Missions, "artifacts": Artifacts})
urlpatterns += recovery.urlpatterns
