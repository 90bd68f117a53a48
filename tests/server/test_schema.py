"""Requests that schemathesis makes up from the server's own OpenAPI document."""

import os
from collections import Counter

import hypothesis
import schemathesis
from hypothesis import strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from voices import encoded, probe

EXAMPLES = int(os.getenv("SPKENGINE_TEST_EXAMPLES", "15"))


def test_no_request_gets_a_server_error(served):
    schema = schemathesis.openapi.from_url(f"{served.url}/openapi.json")
    speech, seen = encoded(probe("john", 0, 2)), Counter()

    def fuzz(operation):
        cases = strategies.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

        @hypothesis.seed(0)
        @hypothesis.settings(
            max_examples=EXAMPLES,
            deadline=None,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(cases)
        def run(case):
            # Made-up bytes are hardly ever audio, so each query is also tried with speech.
            form = dict.fromkeys(["first", "second"] if operation.path == "/compare" else ["audio"], speech)
            sound = {"application/octet-stream": speech, "multipart/form-data": form}.get(case.media_type)
            for body in [case.body, sound] if sound else [case.body]:
                case.body = body
                reply = case.call(headers={"Authorization": "Bearer full"})
                case.validate_response(
                    reply, checks=[not_a_server_error, status_code_conformance, response_schema_conformance]
                )
                seen[operation.label, reply.status_code] += 1

        run()

    for operation in schema.get_all_operations():
        fuzz(operation.ok())
    assert len({label for label, _ in seen}) == 17
    for path in ("/identify", "/embed", "/compare", "/tokens"):
        assert seen[f"POST {path}", 200]
        assert seen[f"POST {path}", 422]
