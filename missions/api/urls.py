from django.urls import path

from missioncontrol.rest.resources import routes
from missions.api import recovery
from missions.api.artifacts import Artifacts
from missions.api.backlogs import import_tasks
from missions.api.doctor import doctor
from missions.api.missions import Missions
from missions.api.projects import Projects
from missions.api.routines import Routines
from missions.api.scorecards import list_scorecards
from missions.api.tasks import Tasks
from missions.api.thoughts import Thoughts

urlpatterns = routes({"projects": Projects, "tasks": Tasks, "missions": Missions, "artifacts": Artifacts})
urlpatterns += routes({"routines": Routines, "thoughts": Thoughts})
urlpatterns += [
    path("scorecards", list_scorecards),
    path("tasks/import", import_tasks),
    path("agents/<int:agent_id>/think", Thoughts.as_view({"post": "think"})),
]
urlpatterns += recovery.urlpatterns
urlpatterns += [path("doctor", doctor)]
