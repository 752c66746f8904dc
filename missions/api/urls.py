from missioncontrol.rest.resources import routes
from missions.api import recovery
from missions.api.projects import Projects
from missions.api.tasks import Tasks

urlpatterns = routes({"projects": Projects, "tasks": Tasks})
urlpatterns += recovery.urlpatterns
