"""The CEO on Telegram. Only `bot` and `sending` import the Telegram library, and only the bot process loads them."""
