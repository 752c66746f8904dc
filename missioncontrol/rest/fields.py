"""Serializer fields that read input the way `missioncontrol.validation` does."""

from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from rest_framework import serializers

from missioncontrol.rest.lists import WHOLE_NUMBER


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        spelt = {str(choice).lower(): choice for choice in self.choices} | ({"": ""} if self.allow_blank else {})
        if (choice := spelt.get(str(data).strip().lower())) is None:
            raise serializers.ValidationError(f"Give one of {', '.join(map(str, self.choices))}.")
        return choice


class Reference(serializers.PrimaryKeyRelatedField):
    def to_internal_value(self, data: Any) -> Any:
        rows: Any = self.get_queryset()
        if not WHOLE_NUMBER.fullmatch(str(data)):
            raise serializers.ValidationError("Give an id, which is a whole number.")
        try:
            return rows.get(pk=data)
        except ObjectDoesNotExist:
            raise serializers.ValidationError(f"There is no {rows.model._meta.verbose_name} {data}.") from None


class Amount(serializers.DecimalField):
    def validate_precision(self, value: Any) -> Any:
        """A float such as 0.1 + 0.2 has more places than a column, and is rounded."""
        fits = value.adjusted() < (self.max_whole_digits or 0)
        return super().validate_precision(round(value, self.decimal_places) if fits else value)
