"""`missioncontrol demo`: the real pipeline on a sample repository, with a model that replays `script.yaml`."""
