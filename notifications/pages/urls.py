from django.urls import path

from notifications.pages.activity import activity

urlpatterns = [path("activity", activity, name="activity")]
