import logging

from missioncontrol import logs


def test_a_log_keeps_a_bounded_number_of_bounded_files(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 100)
    log = logs.LogFile(tmp_path / "web.log")

    for number in range(100):
        log.write(f"line {number} is 100%s text")
    log.close()

    assert [file.stat().st_size <= 100 for file in tmp_path.iterdir()] == [True] * (logs.OLD_FILES + 1)
    assert (tmp_path / "web.log").read_text().endswith("line 99 is 100%s text\n")


def test_keys_are_hidden_in_messages_and_tracebacks(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-key")
    error = ValueError("POST http://localhost/bot123:dummy-token/getUpdates")
    record = logging.makeLogRecord({"msg": "Used %s", "args": ("sk-dummy-key",), "exc_info": (ValueError, error, None)})

    text = logs.SecretHidingFormatter().format(record)

    assert text == "Used [hidden]\nValueError: POST http://localhost/bot[hidden]/getUpdates"
