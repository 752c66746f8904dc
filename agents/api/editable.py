from typing import Any

from django.db.models import Model
from rest_framework.request import Request
from rest_framework.response import Response

from agents.team import remove
from missioncontrol.rest.resources import Resource


class Editable(Resource):
    """A resource that the operator creates, changes and removes. `save` hands it to the function that owns it."""

    def save(self, row: Any, related: dict[str, Any]) -> None:
        raise NotImplementedError

    def create(self, request: Request) -> Response:
        return self.answer(self._write(self.get_queryset().model(), partial=False), 201)

    def partial_update(self, request: Request, pk: str) -> Response:
        return self.answer(self._write(self.get_queryset().get(pk=pk), partial=True))

    def destroy(self, request: Request, pk: str) -> Response:
        remove(self.get_queryset().get(pk=pk), by=self.actor)
        return Response(status=204)

    def _write(self, row: Model, *, partial: bool) -> Model:
        form = self.get_serializer(data=self.request.data, partial=partial)
        form.is_valid(raise_exception=True)
        values = dict(form.validated_data)
        related = {field.name: values.pop(field.name) for field in row._meta.many_to_many if field.name in values}
        for name, value in values.items():
            setattr(row, name, value)
        self.save(row, related)
        return row
