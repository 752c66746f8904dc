from playwright.sync_api import expect

from tests.browser.looking import PHONE, open_live, scrolls_sideways, serious_violations
from tests.fakes.telegram_server import TOKEN


def test_the_bot_is_given_a_token_and_a_briefing_is_written(page):
    open_live(page, "/settings/telegram")
    page.get_by_label("Token", exact=True).fill(TOKEN)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("New token")).to_have_value("")
    expect(page.locator("[name=token]")).to_have_count(1)
    page.get_by_role("button", name="Make a pairing code").click()
    expect(page.locator("#code")).to_contain_text("/start ")
    assert not serious_violations(page)
    page.get_by_role("button", name="Turn off").click()
    page.get_by_role("dialog").get_by_role("button", name="Turn off").click()
    expect(page.locator("#operator")).to_have_count(0)

    page.set_viewport_size(PHONE)
    open_live(page, "/briefings")
    page.get_by_role("button", name="Write one now").click()
    expect(page.locator("main")).to_contain_text("Overnight: 0 done")
    assert not serious_violations(page) and not scrolls_sideways(page)
