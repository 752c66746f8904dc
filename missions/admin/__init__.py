from missions.admin import missions, pipeline, projects, remotes, tasks

__all__ = ["missions", "pipeline", "projects", "remotes", "tasks"]
