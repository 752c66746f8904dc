from django.db.models import F
from django_filters import rest_framework as filters
from rest_framework import serializers

from missioncontrol.rest.resources import Resource, Shape, routes
from notifications.models import Event

SUBJECTS = ("project", "agent", "mission", "task", "run")


class EventSerializer(Shape):
    project = serializers.IntegerField(allow_null=True)
    agent = serializers.IntegerField(allow_null=True)
    mission = serializers.IntegerField(allow_null=True)
    task = serializers.IntegerField(allow_null=True)
    run = serializers.IntegerField(allow_null=True)

    class Meta:
        model = Event
        fields = ["id", "kind", "summary", "actor", "data", *SUBJECTS, "created_at"]


class EventFilter(filters.FilterSet):
    kind = filters.CharFilter()
    project = filters.NumberFilter("project_id")
    agent = filters.NumberFilter("agent_id")
    mission = filters.NumberFilter("mission_id")
    task = filters.NumberFilter("task_id")
    after = filters.NumberFilter("id", lookup_expr="gt")


class Events(Resource):
    queryset = Event.objects.all()
    serializer_class = EventSerializer
    filterset_class = EventFilter
    computed = {name: F(f"{name}_id") for name in SUBJECTS}


urlpatterns = routes({"events": Events})
