from django.urls import path

from ceo.pages import briefings, inbox, overview, recap, search, telegram, welcome

urlpatterns = [
    path("start", welcome.start, name="start"),
    path("welcome", welcome.welcome, name="welcome"),
    path("welcome/connect", welcome.connect, name="welcome-connect"),
    path("welcome/hire", welcome.hire, name="welcome-hire"),
    path("search", search.results, name="search"),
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
    path("briefings", briefings.briefings, name="briefings"),
    path("briefings/write", briefings.write, name="briefing-write"),
    path("settings/telegram", telegram.telegram, name="telegram"),
    path("settings/telegram/token", telegram.save_token, name="telegram-token"),
    path("settings/telegram/off", telegram.remove_token, name="telegram-off"),
    path("settings/telegram/pair", telegram.pair, name="telegram-pair"),
    path("settings/telegram/unpair", telegram.unpair, name="telegram-unpair"),
    path("settings/telegram/mute", telegram.mute, name="telegram-mute"),
    path("settings/telegram/unmute", telegram.unmute, name="telegram-unmute"),
    path("settings/telegram/tier", telegram.set_tier, name="telegram-tier"),
    path("recap", recap.recap, name="recap"),
    path("recap/read", recap.mark_recap_read, name="recap-read"),
]
