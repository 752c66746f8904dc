from agents.models.access import AdminRequest, ApiToken, Policy
from agents.models.hosts import Host
from agents.models.memory import BrokenNote, Memory, Vault
from agents.models.money import Allowance, Budget
from agents.models.runs import Charge, Guidance, Lease, Packet, RecoveryCase, Run, TranscriptEntry
from agents.models.sessions import Session
from agents.models.team import Agent, Project, Provider

__all__ = [
    "AdminRequest",
    "Agent",
    "Allowance",
    "ApiToken",
    "BrokenNote",
    "Budget",
    "Charge",
    "Guidance",
    "Host",
    "Lease",
    "Memory",
    "Packet",
    "Policy",
    "Project",
    "Provider",
    "RecoveryCase",
    "Run",
    "Session",
    "TranscriptEntry",
    "Vault",
]
