from chat.api.conversations import Conversations
from chat.api.messages import Deliveries, Messages, Threads
from missioncontrol.rest.resources import routes

urlpatterns = routes(
    {"conversations": Conversations, "messages": Messages, "threads": Threads, "deliveries": Deliveries}
)
