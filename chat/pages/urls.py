from django.urls import path

from chat.pages import conversation, listing, message

CONVERSATION_ACTIONS = (conversation.send, conversation.stop, conversation.join, conversation.leave)
MESSAGE_PARTS = (message.steps, message.override, message.task, message.accept)

urlpatterns = [
    path("chat", listing.conversations, name="chat"),
    path("conversations/new", listing.new, name="conversation-new"),
    path("conversations/create", listing.create, name="conversation-create"),
    path("conversations/<int:pk>", conversation.conversation, name="conversation"),
    path("conversations/<int:pk>/earlier", conversation.earlier, name="conversation-earlier"),
    *(
        path(f"conversations/<int:pk>/{view.__name__}", view, name=f"conversation-{view.__name__}")
        for view in CONVERSATION_ACTIONS
    ),
    path("tasks/<int:pk>/chat", listing.chat_about_task, name="task-chat"),
    path("threads/<int:pk>/close", conversation.close, name="thread-close"),
    path("messages/<int:pk>", message.message, name="message"),
    *(path(f"messages/<int:pk>/{view.__name__}", view, name=f"message-{view.__name__}") for view in MESSAGE_PARTS),
    path("deliveries/<int:pk>/retry", message.retry, name="delivery-retry"),
]
