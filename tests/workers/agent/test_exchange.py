from hypothesis import given
from hypothesis import strategies as st

from tests.support.gates import GREP
from workers.agent.exchange import NextRequest
from workers.protocol.messages import Message, Request

requests = st.builds(
    Request,
    messages=st.lists(st.sampled_from([Message(role="user", text=t) for t in "ab"]), max_size=3),
    tools=st.sampled_from([(), (GREP,)]),
    expect=st.sampled_from(["either", "answer"]),
)


@given(requests, requests)
def test_a_request_arrives_whole_whatever_came_before_it(last, request):
    assert NextRequest.after(last, request).whole(last) == request


def test_only_what_is_new_is_sent():
    task, more = Message(role="user", text="Go."), Message(role="user", text="Go on.")
    last, request = (Request(messages=said, tools=(GREP,)) for said in ([task], [task, more]))
    assert NextRequest.after(last, request).rest == Request(messages=(more,))
