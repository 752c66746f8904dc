"""What every app's Django admin is made from."""

from django.contrib import admin
from django.contrib.auth.models import Group, User

admin.site.site_header = admin.site.site_title = "Mission Control"
admin.site.index_title = "All records"
admin.site.disable_action("delete_selected")
# The one account has no password, and agents' permissions are a policy.
admin.site.unregister([Group, User])
