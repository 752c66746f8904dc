"""`missioncontrol telegram`"""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from missioncontrol.cli.client import Failed, connect
from missioncontrol.cli.inputs import read_secret
from missioncontrol.cli.output import Json, details, moment, new_group, report

commands = new_group("Set up the CEO's Telegram bot.")


@commands.command()
def status(as_json: Json = False) -> None:
    """Show whether the bot runs, and with whom it is paired."""
    state = connect().get("telegram")
    shown = {
        "Token": f"from {state['token_from']}" if state["token_from"] else "none",
        "Bot": f"@{state['bot']}" if state["bot"] else "",
        "Running": "yes" if state["running"] else "no",
        "Paired with": state["paired_with"] or "nobody",
        "Muted": f"until {moment(state['muted_until']) or 'unmuted'}" if state["muted"] else "",
        "Problem": state["problem"],
    }
    report(state, as_json, details(shown))


@commands.command()
def token(as_json: Json = False) -> None:
    """Store the token from @BotFather, read from a prompt or standard input, and start the bot."""
    api = connect()
    if not (secret := read_secret("Bot token")):
        raise Failed("No token was given. `missioncontrol telegram off` removes the present one.")
    report(api.patch("telegram", {"token": secret}), as_json, "Stored it. Next: `missioncontrol telegram pair`.")


@commands.command()
def off(as_json: Json = False) -> None:
    """Remove the stored token, which stops the bot and unpairs it."""
    report(connect().patch("telegram", {"token": ""}), as_json, "The bot is off.")


@commands.command()
def pair(as_json: Json = False) -> None:
    """Make a one-time code. Whoever sends it to the bot becomes the operator."""
    pairing = connect().post("telegram/pairing")
    lines = [f"Before {moment(pairing['expires_at'])}, send this to your bot:", f"  /start {pairing['code']}"]
    report(pairing, as_json, "\n".join([*lines, *([f"Or open {pairing['url']}"] if pairing["url"] else [])]))


@commands.command()
def unpair(as_json: Json = False) -> None:
    """Stop answering and notifying the paired user."""
    api = connect()
    api.delete("telegram/pairing")
    report(api.get("telegram"), as_json, "Nobody is paired.")


@commands.command()
def mute(
    minutes: Annotated[int | None, typer.Option(min=1, max=1_000_000, help="Default: until you unmute.")] = None,
    as_json: Json = False,
) -> None:
    """Hold notifications. None is lost."""
    until = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat() if minutes else None
    report(connect().patch("telegram", {"muted": True, "muted_until": until}), as_json, "Muted.")


@commands.command()
def unmute(as_json: Json = False) -> None:
    """Send what was held, and notify again."""
    report(connect().patch("telegram", {"muted": False}), as_json, "Notifications are on.")
