<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="2" errors="2" time="0.084">
  <testsuite name="samewire capture.jsonl" timestamp="2027-01-16T09:00:00" tests="7" failures="2" errors="2" time="0.084" skipped="1">
    <testcase classname="capture.jsonl" name="step 2: GET /orders/{id}" time="0.006">
      <failure type="divergent" message="$.total, $.items[*].currency">1. DIFFERENT  GET /orders/{id}  $.total  step 2 (capture.jsonl:4)
  recorded   number 19.99
  candidate  string "19.99"
  rule       my rules.yaml:15  within 0.01
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 2

3. ADDED  GET /orders/{id} and 1 more  $.items[*].currency  2 of 7 steps, first at step 2 (capture.jsonl:4)
  recorded   nothing
  candidate  string "EUR"
  pairs      dfghjk.bbbb     1 step  nothing -&gt; string "EUR"  GET /orders/{id}
             dfghjk.cccc     1 step  nothing -&gt; null  tool search  first at step 4
               rerun  samewire replay capture.jsonl --start './serve --port 8000' --until 4
  items      tea, cup
  also in    tool search
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 2
  accept     samewire accept capture.jsonl trace.jsonl dfghjk --rules 'my rules.yaml' --out accepted.yaml</failure>
    </testcase>
    <testcase classname="capture.jsonl" name="step 4: tool search" time="0.012">
      <failure type="divergent" message="$.note, $.items[*].currency, http status">2. DIFFERENT  tool search  $.note  step 4 (capture.jsonl:8)
  recorded   string ... The order is on its way. It arrives on Monday. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Th...
  candidate  string ... The order is on its way. It arrives on Friday. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Thank you. Th...
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 4

3. ADDED  GET /orders/{id} and 1 more  $.items[*].currency  2 of 7 steps, first at step 2 (capture.jsonl:4)
  recorded   nothing
  candidate  string "EUR"
  pairs      dfghjk.bbbb     1 step  nothing -&gt; string "EUR"  GET /orders/{id}
             dfghjk.cccc     1 step  nothing -&gt; null  tool search  first at step 4
               rerun  samewire replay capture.jsonl --start './serve --port 8000' --until 4
  items      tea, cup
  also in    tool search
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 2
  accept     samewire accept capture.jsonl trace.jsonl dfghjk --rules 'my rules.yaml' --out accepted.yaml

5. REFUSED  tool search  http status  step 4 (capture.jsonl:8)
  recorded   number 200
  candidate  number 500
  error      no such column: total
  also at    $.id, $.error
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 4</failure>
    </testcase>
    <testcase classname="capture.jsonl" name="step 5: POST /orders" time="0.015">
      <error type="errored" message="no complete answer within --timeout">4. ERRORED  POST /orders  step 5 (capture.jsonl:10)
  recorded   status 201
  candidate  no complete answer within --timeout
  blocks     step 6: not sent, for want of a value from this answer
  hint       a pause of 3 s before step 5 was dropped; --pace keeps it
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 5</error>
    </testcase>
    <testcase classname="capture.jsonl" name="step 6: DELETE /orders/{id}" time="0.018">
      <error type="blocked" message="blocked by difference 4">4. ERRORED  POST /orders  step 5 (capture.jsonl:10)
  recorded   status 201
  candidate  no complete answer within --timeout
  blocks     step 6: not sent, for want of a value from this answer
  hint       a pause of 3 s before step 5 was dropped; --pace keeps it
  rerun      samewire replay capture.jsonl --start './serve --port 8000' --until 5</error>
    </testcase>
    <testcase classname="capture.jsonl" name="step 1: POST /login" time="0.003" />
    <testcase classname="capture.jsonl" name="step 3: GET /orders/{id}" time="0.009" />
    <testcase classname="capture.jsonl" name="step 7: POST /shutdown" time="0.021">
      <skipped />
    </testcase>
    <system-out>Found: 5 breaking changes
Refusals, errors and statuses:
  POST /orders  errored (4)
  tool search   http status (5)
Lost or retyped values:
  GET /orders/{id}  $.total (1)
Other changes:
  tool search       $.note (2), $.items[*].currency (3)
  GET /orders/{id}  $.items[*].currency (3)

Verdict: diverged, only up to step 6 of 7 (--until)
Checked: 88% of 1,000 recorded values had to be equal (6% ids and times that were explained, under 1% guessed, 4% loosened by rules, 2% not compared)
Date: replayed 2027-01-16 09:00 UTC, recorded 2027-01-15 08:00 UTC
Trace: trace.jsonl

Drifted:
  GET /orders/{id}     1 of 2 steps
  tool search          1 of 1 step
  POST /orders         1 of 1 step
  DELETE /orders/{id}  1 of 1 step

Explained without a rule:
  times, by the clock  1,400
  ids, by bindings     12

Forgiven by rules:
  default.yaml:3  everywhere  header Date: ignore  steps 1, 2, 3 and 1 more  Mon -&gt; Tue

Rules that forgave nothing:
  my rules.yaml:2  GET /health  uptime: any number

Guesses:
  $.owner  ids  steps 2, 3  the rule `$.owner: exact`  GET /orders/{id}
  These values passed on their looks alone, or are secrets that could not be compared.
  `samewire compare` checks them against the old build, with no rule.

Never tried, of openapi.yaml:
  PUT /orders/{id}
  The replay tried 5 of 6.

Slower:
  POST /login  median 12.1 ms -&gt; 63.3 ms over 40 steps
  Timings are not comparable: the capture was recorded on another machine.

warning: the target is the recorded origin itself

If this was the unchanged build, the differences are noise:
  samewire learn capture.jsonl trace.jsonl --rules 'my rules.yaml' --out 'my rules.yaml'</system-out>
  </testsuite>
</testsuites>
