"""`missioncontrol provider`"""

from typing import Annotated

import typer

from missioncontrol.cli.client import connect, given
from missioncontrol.cli.inputs import Name, Settings, read_secret, read_settings
from missioncontrol.cli.output import Json, details, moment, new_group, report, table

BaseUrl = Annotated[str | None, typer.Option(help="The server's address, as the vendor's SDK takes it.")]
AskKey = Annotated[bool, typer.Option("--ask-key", help="Read an API key from a prompt or standard input.")]

NEED_A_KEY = ("anthropic", "openai")

commands = new_group("Set up the services that run models.")


@commands.command()
def add(
    kind: Annotated[str, typer.Argument(help="anthropic, openai, openai_compatible or ollama.")],
    name: Annotated[str | None, typer.Option(help="Default: the kind.")] = None,
    base_url: BaseUrl = None,
    ask_key: AskKey = False,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Add a provider. For Anthropic and OpenAI, the key is always read from a prompt or standard input."""
    api = connect()
    key = read_secret("API key") if ask_key or kind.lower() in NEED_A_KEY else None
    fields = given(name=name or kind.lower(), kind=kind, base_url=base_url, api_key=key) | read_settings(settings)
    provider = api.post("providers", **fields)
    hint = f"Try it with `missioncontrol provider test {provider['id']}`."
    report(provider, as_json, f"Added {provider['name']}. {hint}")


@commands.command("list")
def list_providers(as_json: Json = False) -> None:
    """List the providers."""
    providers = connect().rows("providers")
    rows = ((row["id"], row["name"], row["kind"], row["base_url"], moment(row["paused_until"])) for row in providers)
    report(providers, as_json, table(("id", "name", "kind", "address", "paused until"), rows, empty="No providers."))


@commands.command()
def show(name: Name, as_json: Json = False) -> None:
    """Show a provider, but never its key."""
    provider = connect().find("providers", name)
    report(provider, as_json, details(provider))


@commands.command()
def edit(
    name: Name, base_url: BaseUrl = None, ask_key: AskKey = False, settings: Settings = None, as_json: Json = False
) -> None:
    """Change a provider."""
    api = connect()
    path = f"providers/{api.find_id('providers', name)}"
    changes = given(base_url=base_url, api_key=read_secret("API key") if ask_key else None)
    provider = api.patch(path, changes | read_settings(settings))
    report(provider, as_json, f"Changed {provider['name']}.")


@commands.command()
def test(name: Name, as_json: Json = False) -> None:
    """Try a provider's address and key, with a call that costs nothing."""
    api = connect()
    result = api.post(f"providers/{api.find_id('providers', name)}/test")
    report(result, as_json, result["detail"])
    raise typer.Exit(0 if result["ok"] else 1)


@commands.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Remove a provider that no agent names."""
    api = connect()
    provider = api.find("providers", name)
    api.delete(f"providers/{provider['id']}")
    report(provider, as_json, f"Removed {provider['name']}.")
