from missions.admin import missions, pipeline, projects, tasks

__all__ = ["missions", "pipeline", "projects", "tasks"]
