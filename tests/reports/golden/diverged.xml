<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="2" errors="2" time="0.084">
  <testsuite name="samewire capture.jsonl" tests="7" failures="2" errors="2" time="0.084" skipped="1">
    <testcase classname="capture.jsonl" name="step 1: POST /login" time="0.003" />
    <testcase classname="capture.jsonl" name="step 2: GET /orders/{id}" time="0.006">
      <failure type="divergent" message="$.total, $.items[*].currency">1. DIFFERENT  GET /orders/{id}  $.total  step 2 (capture.jsonl:4)
  recorded   number 19.99
  candidate  string "19.99"
  rule       my rules.yaml:15  within 0.01
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 2

3. ADDED  GET /orders/{id} and 1 more  $.items[*].currency  2 of 7 steps, first at step 2 (capture.jsonl:4)
  recorded   nothing
  candidate  string "EUR"
  items      tea, cup
  also in    tool search
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 2</failure>
    </testcase>
    <testcase classname="capture.jsonl" name="step 3: GET /orders/{id}" time="0.009" />
    <testcase classname="capture.jsonl" name="step 4: tool search" time="0.012">
      <failure type="divergent" message="$.note, $.items[*].currency">2. DIFFERENT  tool search  $.note  step 4 (capture.jsonl:8)
  recorded   string ... The order is on its way. It arrives on Monday. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Th...
  candidate  string ... The order is on its way. It arrives on Friday. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Th...
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 4

3. ADDED  GET /orders/{id} and 1 more  $.items[*].currency  2 of 7 steps, first at step 2 (capture.jsonl:4)
  recorded   nothing
  candidate  string "EUR"
  items      tea, cup
  also in    tool search
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 2</failure>
    </testcase>
    <testcase classname="capture.jsonl" name="step 5: POST /orders" time="0.015">
      <error type="errored" message="no complete answer within --timeout">4. ERRORED  POST /orders  step 5 (capture.jsonl:10)
  recorded   status 201
  candidate  no complete answer within --timeout
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 5</error>
    </testcase>
    <testcase classname="capture.jsonl" name="step 6: DELETE /orders/{id}" time="0.018">
      <error type="blocked" message="blocked">5. BLOCKED  DELETE /orders/{id}  step 6 (capture.jsonl:12)
  hint       it needs a value from step 5
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 6</error>
    </testcase>
    <testcase classname="capture.jsonl" name="step 7: POST /shutdown" time="0.021">
      <skipped />
    </testcase>
    <system-out>Verdict: diverged
warning: the target is the recorded origin itself</system-out>
  </testsuite>
</testsuites>
