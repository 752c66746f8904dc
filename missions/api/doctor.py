from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.health import StatusSerializer, answer_health
from missions.diagnosis import diagnose_instance


@extend_schema(request=None, responses=StatusSerializer)
@api_view(["POST"])
def doctor(request: Request) -> Response:
    """Try the instance's parts, git, the sandbox and each provider. It costs nothing."""
    return answer_health(diagnose_instance())
