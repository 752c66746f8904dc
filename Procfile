release: python manage.py release
web: python -m missioncontrol.roles web $PORT
worker: python -m missioncontrol.roles worker
beat: python -m missioncontrol.roles beat
bot: python -m missioncontrol.roles bot
flower: python -m missioncontrol.roles flower $PORT
