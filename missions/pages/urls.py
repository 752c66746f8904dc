from django.urls import path

from missions.pages import (
    artifacts,
    backlog,
    cases,
    changes,
    missions,
    projects,
    routines,
    task,
    task_forms,
    task_lists,
)
from missions.pages.scorecards import scorecard_table

TASK_ACTIONS = (task.approve, task.reject, task.retry, task.cancel, task.answer, task.guide, task.reassign, task.revert)
CASE_ACTIONS = (cases.acknowledge, cases.reassign, cases.keep, cases.attach)
MISSION_VIEWS = (missions.edit, missions.save, missions.cancel, missions.retry, missions.revert)
PROJECT_VIEWS = (projects.edit, projects.save, projects.secret, projects.rehearse, projects.staff, projects.delete)
ROUTINE_VIEWS = (routines.save, routines.switch, routines.run, routines.delete)

urlpatterns = [
    path("missions", missions.missions, name="missions"),
    path("missions/new", missions.new, name="mission-new"),
    path("missions/create", missions.create, name="mission-create"),
    path("missions/<int:pk>", missions.mission, name="mission"),
    *(path(f"missions/<int:pk>/{view.__name__}", view, name=f"mission-{view.__name__}") for view in MISSION_VIEWS),
    path("agents/<int:pk>/think", missions.think, name="agent-think"),
    path("projects", projects.projects, name="projects"),
    path("projects/new", projects.new, name="project-new"),
    path("projects/survey", projects.survey, name="project-survey"),
    path("projects/create", projects.create, name="project-create"),
    path("projects/<int:pk>", projects.project, name="project"),
    *(path(f"projects/<int:pk>/{view.__name__}", view, name=f"project-{view.__name__}") for view in PROJECT_VIEWS),
    path("projects/<int:pk>/promote", projects.promote, name="project-promote"),
    path("scorecards", scorecard_table, name="scorecards"),
    path("routines", routines.routines, name="routines"),
    path("routines/new", routines.edit, name="routine-new"),
    path("routines/create", routines.save, name="routine-create"),
    path("routines/<int:pk>", routines.edit, name="routine"),
    *(path(f"routines/<int:pk>/{view.__name__}", view, name=f"routine-{view.__name__}") for view in ROUTINE_VIEWS),
    path("artifacts", artifacts.artifacts, name="artifacts"),
    path("artifacts/<int:pk>", artifacts.artifact, name="artifact"),
    path("artifacts/<int:pk>/text", artifacts.text, name="artifact-text"),
    path("artifacts/<int:pk>/download", artifacts.download, name="artifact-download"),
    path("tasks", task_lists.tasks, name="tasks"),
    path("tasks/new", task_forms.new, name="task-new"),
    path("tasks/create", task_forms.create, name="task-create"),
    path("tasks/backlog", backlog.backlog, name="backlog"),
    path("tasks/backlog/preview", backlog.preview, name="backlog-preview"),
    path("tasks/backlog/add", backlog.add, name="backlog-add"),
    path("tasks/<int:pk>", task.task, name="task"),
    path("tasks/<int:pk>/edit", task_forms.edit, name="task-edit"),
    path("tasks/<int:pk>/save", task_forms.save, name="task-save"),
    path("tasks/<int:pk>/diff", changes.diff, name="task-diff"),
    *(path(f"tasks/<int:pk>/{view.__name__}", view, name=f"task-{view.__name__}") for view in TASK_ACTIONS),
    path("checks/<int:pk>/output", task.check_output, name="check-output"),
    path("recovery-cases/<int:pk>", cases.case, name="case"),
    *(path(f"recovery-cases/<int:pk>/{view.__name__}", view, name=f"case-{view.__name__}") for view in CASE_ACTIONS),
]
