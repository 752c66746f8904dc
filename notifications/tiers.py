"""How soon the operator hears of each kind of event."""

from enum import StrEnum, auto

from notifications.kinds import Kind


class Tier(StrEnum):
    IMMEDIATE = auto()
    DIGEST = auto()
    SILENT = auto()


KINDS_BY_TIER = {
    Tier.IMMEDIATE: (
        Kind.ADMIN_REQUESTED,
        Kind.AGENT_PAUSED,
        Kind.ALLOWANCE_EXHAUSTED,
        Kind.BACKUP_FAILED,
        Kind.MERGE_CONFLICT,
        Kind.MERGE_WAITING,
        Kind.MISSION_FAILED,
        Kind.MISSION_PROPOSED,
        Kind.PROJECT_PROBLEM,
        Kind.PROMOTION_FAILED,
        Kind.QUESTION_ASKED,
        Kind.RECOVERY_OPENED,
        Kind.REVIEW_NEEDED,
        Kind.SPEND_CAP_REACHED,
        Kind.TASK_BLOCKED,
        Kind.TASK_PERMANENTLY_FAILED,
    ),
    Tier.DIGEST: (
        Kind.HANDED_OVER,
        Kind.HANDOVER_ENDED,
        Kind.MISSION_APPROVED,
        Kind.MISSION_COMPLETED,
        Kind.PROMOTED,
        Kind.RATE_LIMITED,
        Kind.ROUNDTABLE_ENDED,
        Kind.ROUTINE_FAILED,
        Kind.STEP_COMPLETED,
        Kind.TASK_COMPLETED,
        Kind.VAULT_PROBLEM,
    ),
    Tier.SILENT: (
        Kind.ADMIN_REQUEST_DECIDED,
        Kind.AGENT_SAVED,
        Kind.ARTIFACT_STORED,
        Kind.BRANCH_BROKEN,
        Kind.CHECK_FLAKY,
        Kind.BRIEFING_WRITTEN,
        Kind.CHECK_PASSED,
        Kind.CONVERSATION_CHANGED,
        Kind.CONVERSATION_TURN,
        Kind.EVIDENCE_BOUND,
        Kind.MEMORY_SAVED,
        Kind.MISSION_CANCELLED,
        Kind.MISSION_EDITED,
        Kind.MISSION_PLANNED,
        Kind.MISSION_REJECTED,
        Kind.MISSION_RESUMED,
        Kind.MISSION_REVERTED,
        Kind.POLICY_CHANGED,
        Kind.PROJECT_READY,
        Kind.PROJECT_SAVED,
        Kind.PROMOTION_REQUESTED,
        Kind.PROVIDER_SAVED,
        Kind.QUESTION_ANSWERED,
        Kind.RECAP_READ,
        Kind.RECOVERY_CLOSED,
        Kind.REMOVED,
        Kind.RESUMED,
        Kind.REVIEW_APPROVED,
        Kind.REVIEW_REJECTED,
        Kind.REVIEW_STARTED,
        Kind.ROUTINE_RAN,
        Kind.ROUTINE_SAVED,
        Kind.ROUTINE_SKIPPED,
        Kind.STOPPED,
        Kind.TASK_CANCELLED,
        Kind.TASK_CREATED,
        Kind.TASK_EDITED,
        Kind.TASK_FAILED,
        Kind.TASK_GUIDED,
        Kind.TASK_INTERRUPTED,
        Kind.TASK_RETRIED,
        Kind.TASK_STARTED,
        Kind.TASK_SUBMITTED,
        Kind.TELEGRAM_CHANGED,
        Kind.THOUGHT_FINISHED,
        Kind.THOUGHT_REQUESTED,
        Kind.TOKEN_CREATED,
    ),
}
TIERS = {kind: tier for tier, kinds in KINDS_BY_TIER.items() for kind in kinds}
