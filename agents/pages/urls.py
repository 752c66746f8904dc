from django.urls import path

from agents.pages import runs

urlpatterns = [
    path("runs/<int:pk>", runs.run, name="run"),
    path("runs/<int:pk>/steps", runs.steps, name="run-steps"),
    path("runs/<int:pk>/packets", runs.packets, name="run-packets"),
]
