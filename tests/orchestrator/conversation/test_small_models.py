import json

import pytest

from tests.support.command_line import ganger
from tests.support.model_server import says
from workers.agent.coaching import Coach
from workers.agent.sight import Sight


def in_json(**said):
    return says(json.dumps(said))


def grammar(asked):
    return json.dumps(asked.body["response_format"])


def test_the_supervisor_delegates_and_each_agent_is_brought_to_answer(server, shop):
    def script(asked):
        if '"tool"' not in grammar(asked):
            return in_json(answer="It is at shop/stock.py:1")
        if asked.from_supervisor:
            task = {"type": "explorer", "task": "Where is the stock reserved?"}
            return in_json(tool="run_subagent", arguments=task)
        return in_json(tool="grep", arguments={"pattern": "def reserve"})

    server.script(script)

    ran = ganger("run", "Find it", "--tool-mode", "constrained", "--context-window", 8192, "--json")

    assert (ran.code, ran.json["citations"][0]["verified"]) == (0, True)
    first, *_, explorers_last, _ = server.requests
    assert "shop/cart.py" in grammar(first) and '"minLength": 20' in grammar(first)
    # Its repeated call is answered with the lines again, not with a notice that it would parrot.
    assert "def reserve" in explorers_last.last and "Same call" not in explorers_last.text


def test_a_copied_placeholder_is_no_answer(server, shop):
    look = in_json(tool="grep", arguments={"pattern": "def reserve"})
    server.script(look, in_json(answer="one or two sentences"), in_json(answer="shop/stock.py:1"))

    ran = ganger("explore", "Where is the stock reserved?", "--tool-mode", "constrained", "--json")

    assert ran.json["answer"] == "shop/stock.py:1"


@pytest.mark.parametrize(
    ("answer", "echo"),
    [
        ("one or two sentences", True),
        ("one sentence (policies/limits.py:35)", True),
        ('"Two sentences."', True),
        ("One function splits sentences.", False),
    ],
)
def test_an_echo_of_the_answers_form_is_sent_back(answer, echo):
    assert bool(Coach("Where is it?", Sight(), None).object_to(answer)) == echo
