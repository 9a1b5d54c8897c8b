import pickle

from workers.protocol.messages import Message


def test_a_changed_copy_has_a_size_of_its_own():
    message = Message(role="tool", text="x" * 100)
    assert message.size - message.model_copy(update={"text": ""}).size == 100


def test_measuring_a_message_changes_nothing_that_is_compared_or_stored():
    measured, fresh = Message(role="user", text="naïve"), Message(role="user", text="naïve")
    assert measured.size == Message(role="user").size + 6
    assert pickle.loads(pickle.dumps(measured)) == fresh
    assert measured.model_dump_json() == fresh.model_dump_json()
