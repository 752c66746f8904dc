from django.urls import path

from ceo.pages import inbox, overview, recap

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("stop", overview.stop_all, name="stop-all"),
    path("resume", overview.resume_all, name="resume-all"),
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/proposals/<int:pk>/approve", inbox.decide_proposal, {"approve": True}, name="proposal-approve"),
    path("inbox/proposals/<int:pk>/reject", inbox.decide_proposal, {"approve": False}, name="proposal-reject"),
    path("inbox/requests/<int:pk>/approve", inbox.decide_admin_request, {"approve": True}, name="request-approve"),
    path("inbox/requests/<int:pk>/reject", inbox.decide_admin_request, {"approve": False}, name="request-reject"),
    path("inbox/caps/<int:pk>/raise", inbox.raise_cap, name="cap-raise"),
    path("inbox/allowances/<int:pk>/refill", inbox.refill_allowance, name="allowance-refill"),
    path("recap", recap.recap, name="recap"),
    path("recap/read", recap.mark_recap_read, name="recap-read"),
]
