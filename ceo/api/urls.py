from django.urls import path

from ceo.api.overview import overview

urlpatterns = [path("overview", overview)]
