from missioncontrol.cli import main

main(prog_name="missioncontrol")
