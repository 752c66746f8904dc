from django.urls import path

from missions.pages import backlog, cases, changes, task, task_forms, task_lists

TASK_ACTIONS = (task.approve, task.reject, task.retry, task.cancel, task.answer, task.guide, task.reassign, task.revert)
CASE_ACTIONS = (cases.acknowledge, cases.reassign, cases.keep, cases.attach)

urlpatterns = [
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
