import json

from opencode_reeve.tasks.records import TaskFiles, TaskRecord


def test_file_that_has_lost_its_id_is_not_given_another(tmp_path):
    files, record = TaskFiles(tmp_path), TaskRecord.new("Look", "a/b", None, str(tmp_path))
    files.write(record)
    assert files.read(record.task_id).task_id == record.task_id

    file = tmp_path / "tasks" / f"{record.task_id}.json"
    file.write_text(json.dumps(record.model_dump(exclude={"task_id"})))

    assert files.read(record.task_id) is None
