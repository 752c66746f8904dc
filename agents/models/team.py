import re
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from agents.llm import Endpoint
from agents.models.edits import TracksEdits
from agents.models.money import Allowance, money_field
from agents.services import validate_services
from missioncontrol import limits
from missioncontrol.actor import Actor
from missioncontrol.crypto import EncryptedJSONField, EncryptedTextField


def text_field(**options: Any) -> models.TextField:
    return models.TextField(blank=True, validators=[MaxLengthValidator(limits.DESCRIPTION)], **options)


class Named(TracksEdits):
    """Known by a name that is unique whatever its letter case."""

    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(Lower("name"), name="one_%(class)s_per_name")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.name = " ".join(self.name.split())
        if type(self)._default_manager.filter(name__iexact=self.name).exclude(pk=self.pk).exists():
            raise ValidationError({"name": f"Another {self._meta.verbose_name} is called {self.name}."})


class Account(Named):
    """Something that can hit a rate limit: a provider, or an agent program with a subscription of its own."""

    paused_until = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta(Named.Meta):
        abstract = True

    @property
    def rate_limited(self) -> bool:
        return self.paused_until is not None and self.paused_until > timezone.now()


class Provider(Account):
    class Kind(models.TextChoices):
        ANTHROPIC = "anthropic", "Anthropic"
        OPENAI = "openai", "OpenAI"
        OPENAI_COMPATIBLE = "openai_compatible", "OpenAI-compatible server"
        OLLAMA = "ollama", "Ollama"

    kind = models.CharField(max_length=20, choices=Kind)
    base_url = models.CharField(
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"^https?://[^\s/@]+(/\S*)?\Z", "Give an http or https URL without a password.")],
    )
    api_key = EncryptedTextField(
        blank=True, validators=[RegexValidator(r"^[!-~]{1,4000}\Z", "A key holds no spaces or unusual characters.")]
    )
    prices = models.JSONField(default=dict, blank=True, help_text="Dollars per million tokens, by model.")
    variable = models.CharField(max_length=40, blank=True, editable=False, help_text="The variable that set it up.")

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.kind, self.base_url, self.api_key)


def validate_secrets(secrets: Any) -> None:
    if not isinstance(secrets, dict) or not all(
        re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and isinstance(value, str) and "\0" not in value
        for name, value in secrets.items()
    ):
        raise ValidationError("Give an object that maps names of environment variables to text.")
    for name, value in secrets.items():
        if len(value.encode()) > limits.SECRET_BYTES:
            raise ValidationError(f"{name} is longer than {limits.SECRET_BYTES:,} bytes.")


class Project(Named):
    class Review(models.TextChoices):
        AGENT = "agent", "Another agent"
        HUMAN = "human", "The operator"
        BOTH = "both", "Another agent, then the operator"
        NONE = "none", "Nobody"

    class Landing(models.TextChoices):
        MERGE = "merge", "Merge it into the branch"
        BRANCH = "branch", "Push a branch for each task"
        PULL_REQUEST = "pull_request", "Open a pull request on GitHub"

    repo = models.CharField(max_length=1000, help_text="A path or a git URL.")
    branch = models.CharField(max_length=250, blank=True, help_text="The branch that landing moves.")
    landing = models.CharField(max_length=20, choices=Landing, default=Landing.MERGE)
    integration_branch = models.CharField(
        max_length=250, blank=True, help_text="Land here instead. It follows the branch, and you promote it."
    )
    github_api_url = models.CharField(max_length=500, blank=True, help_text="For Enterprise: https://HOST/api/v3.")
    github_token = EncryptedTextField(
        blank=True,
        validators=[RegexValidator(r"^[!-~]{8,8000}\Z", "A token is one word of at least 8 plain characters.")],
        help_text="For pull requests. Default: the server's GITHUB_TOKEN. Agents never get it.",
    )
    brief = text_field(help_text="Goals, non-goals and conventions. It is in every prompt about the project.")
    setup_command = text_field(help_text="Installs dependencies. It has the network and no secrets.")
    check_command = text_field(help_text="Must pass before anything lands.")
    review = models.CharField(max_length=10, choices=Review, default=Review.AGENT)
    reviewer = models.ForeignKey("Agent", models.SET_NULL, null=True, blank=True, related_name="reviewed_projects")
    protected_paths = ArrayField(
        models.CharField(max_length=500), default=list, blank=True, help_text="More globs that need your review."
    )
    copy_files = ArrayField(
        models.CharField(max_length=500), default=list, blank=True, help_text="Ignored files that worktrees need."
    )
    secrets = EncryptedJSONField(
        default=dict, blank=True, validators=[validate_secrets], help_text="Variables for agents' commands and checks."
    )
    services = models.JSONField(
        default=list,
        blank=True,
        validators=[validate_services],
        help_text='Throwaway servers for each run and check, such as ["postgresql", "redis"].',
    )
    network = models.BooleanField(default=False, help_text="Let the built-in shell and the checks use the network.")
    sandbox = models.BooleanField(default=True, help_text="Without it, agents' commands can do whatever you can.")
    repository_settings = models.BooleanField(
        default=False, help_text="Let agent programs load the repository's own skills, hooks and settings for tasks."
    )
    mcp_servers = ArrayField(
        models.CharField(max_length=100),
        default=list,
        blank=True,
        help_text="The servers in the repository's .mcp.json that agent programs may use for tasks.",
    )
    hold_crashed_work = models.BooleanField(default=False, help_text="Wait for you instead of resuming after a crash.")
    check_timeout_seconds = models.PositiveIntegerField(
        default=1800, validators=[MinValueValidator(1), MaxValueValidator(86_400)]
    )
    max_daily_usd = money_field(null=True, blank=True)

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"project_id": self.pk}

    @property
    def landing_branch(self) -> str:
        """The branch that tasks start from and end up on."""
        return self.integration_branch or self.branch


class Agent(Account):
    class Type(models.TextChoices):
        LEAD = "lead"
        SPECIALIST = "specialist"

    class Runtime(models.TextChoices):
        BUILTIN = "builtin", "Built-in"
        COMMAND = "command"
        CLAUDE_CODE = "claude_code", "Claude Code"
        CODEX = "codex"
        ACP = "acp", "ACP agent"

    type = models.CharField(max_length=20, choices=Type, default=Type.SPECIALIST)
    role = models.CharField(max_length=100, blank=True)
    identity = text_field(help_text="Who this agent is and how it works.")
    voice = text_field(help_text="How it talks.")
    reports_to = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="reports")
    projects = models.ManyToManyField(Project, blank=True, related_name="agents")
    runtime = models.CharField(max_length=20, choices=Runtime, default=Runtime.BUILTIN)
    provider = models.ForeignKey(
        Provider, models.PROTECT, null=True, blank=True, related_name="agents", help_text="Default: the oldest one."
    )
    model = models.CharField(max_length=200, blank=True)
    fallback_provider = models.ForeignKey(Provider, models.PROTECT, null=True, blank=True, related_name="+")
    fallback_model = models.CharField(
        max_length=200, blank=True, help_text="Used when the provider is paused or the last attempt failed."
    )
    command = text_field(help_text="What starts it. Claude Code and Codex need one only if they are not on the PATH.")
    credential = EncryptedTextField(
        blank=True,
        validators=[RegexValidator(r"^[!-~]{8,8000}\Z", "A credential is one word of at least 8 plain characters.")],
        help_text="Instead of a provider: a token for a subscription, as `claude setup-token` makes.",
    )
    worker_enabled = models.BooleanField(default=True, help_text="Takes tasks.")
    think_interval_minutes = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    max_concurrent_runs = models.PositiveIntegerField(default=1, validators=[MinValueValidator(1)])
    max_daily_usd = money_field(null=True, blank=True)
    permissions = models.JSONField(default=dict, blank=True, help_text="Overrides of its role's permissions.")
    paused_reason = models.TextField(blank=True, editable=False)
    allowance = models.ForeignKey(
        Allowance, models.PROTECT, editable=False, related_name="+", help_text="Pays for what it does outside a run."
    )

    @property
    def event_ids(self) -> dict[str, int | None]:
        return {"agent_id": self.pk}

    @property
    def is_reviewer(self) -> bool:
        return "review" in self.role.lower()

    def as_actor(self, run_id: int | None = None) -> Actor:
        return Actor("agent", self.name, agent_id=self.pk, run_id=run_id)
