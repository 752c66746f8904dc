from django.urls import path

from ceo.api.briefings import Briefings
from ceo.api.overview import overview
from ceo.api.telegram import pairing, telegram
from missioncontrol.rest.resources import routes

urlpatterns = [
    path("overview", overview),
    path("telegram", telegram),
    path("telegram/pairing", pairing),
    *routes({"briefings": Briefings}),
]
