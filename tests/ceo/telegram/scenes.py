from agents.starter import ensure_ceo
from agents.team import save_agent
from missioncontrol.actor import OPERATOR
from missions.planning.factory import NewMission, propose_mission
from tests.factories import make_provider

PRICES = {"input": 1, "output": 5}


def propose(project, title, **fields):
    return propose_mission(NewMission(project=project.pk, title=title, force=True, **fields), by=OPERATOR)


def connect_ceo(model_server):
    make_provider(model_server, prices={"fake-model": PRICES})
    ceo = ensure_ceo()
    ceo.model = "fake-model"
    return save_agent(ceo, by=OPERATOR)
